#include "mpi_shim/rules/datatypes.h"

#include <bit>
#include <type_traits>

namespace weft::mpi {
namespace {

constexpr Datatype scalar(std::size_t size_bytes, Family family, std::optional<ElementType> element = {}) {
  return {static_cast<std::uint8_t>(size_bytes), static_cast<std::uint8_t>(size_bytes), family, element};
}

template <class T>
constexpr Datatype integer(Family family = Family::kCInteger) {
  using enum ElementType;
  constexpr ElementType kSigned[] = {kInt8, kInt16, kInt32, kInt64};
  constexpr ElementType kUnsigned[] = {kUint8, kUint16, kUint32, kUint64};
  return scalar(sizeof(T), family, (std::is_signed_v<T> ? kSigned : kUnsigned)[std::countr_zero(sizeof(T))]);
}

template <class Value, class Index = int>
constexpr Datatype pair(std::optional<ElementType> element = {}) {
  struct Pair {
    Value value;
    Index index;
  };
  return {sizeof(Value) + sizeof(Index), sizeof(Pair), Family::kPair, element};
}

class Definitions {
 public:
  constexpr void add(std::initializer_list<DatatypeHandle> handles, Datatype datatype) {
    for (const DatatypeHandle handle : handles) {
      all_[handle.id] = datatype;
    }
  }
  constexpr const Datatypes& all() const { return all_; }

 private:
  Datatypes all_{};
};

using namespace predefined;

constexpr void define_c_integers(Definitions& types) {
  // The standard keeps MPI_CHAR out of reductions, but MPICH and Open MPI allow it and programs rely on that.
  types.add({kChar}, integer<char>());
  types.add({kSignedChar, kInt8T}, integer<std::int8_t>());
  types.add({kUnsignedChar, kUint8T}, integer<std::uint8_t>());
  types.add({kShort, kInt16T}, integer<std::int16_t>());
  types.add({kUnsignedShort, kUint16T}, integer<std::uint16_t>());
  types.add({kInt, kInt32T}, integer<std::int32_t>());
  types.add({kUnsigned, kUint32T}, integer<std::uint32_t>());
  types.add({kLong}, integer<long>());
  types.add({kUnsignedLong}, integer<unsigned long>());
  types.add({kLongLong, kInt64T}, integer<std::int64_t>());
  types.add({kUnsignedLongLong, kUint64T}, integer<std::uint64_t>());
}

// Fortran's default kinds are those of gfortran, where true is 1.
constexpr void define_other_integers(Definitions& types) {
  types.add({kInteger1}, integer<std::int8_t>(Family::kOtherInteger));
  types.add({kInteger2}, integer<std::int16_t>(Family::kOtherInteger));
  types.add({kInteger, kInteger4}, integer<std::int32_t>(Family::kOtherInteger));
  types.add({kInteger8, kCount, kOffset}, integer<std::int64_t>(Family::kOtherInteger));
  types.add({kAint}, integer<std::intptr_t>(Family::kOtherInteger));
  types.add({kInteger16}, scalar(16, Family::kOtherInteger));

  types.add({kCBool, kCxxBool}, scalar(sizeof(bool), Family::kLogical, ElementType::kBool));
  types.add({kLogical1}, integer<std::int8_t>(Family::kLogical));
  types.add({kLogical2}, integer<std::int16_t>(Family::kLogical));
  types.add({kLogical, kLogical4}, integer<std::int32_t>(Family::kLogical));
  types.add({kLogical8}, integer<std::int64_t>(Family::kLogical));
  types.add({kLogical16}, scalar(16, Family::kLogical));
}

constexpr void define_floating_point(Definitions& types) {
  constexpr Family kRealNumber = Family::kFloatingPoint;
  types.add({kFloat, kReal, kReal4}, scalar(sizeof(float), kRealNumber, ElementType::kFloat));
  types.add({kDouble, kDoublePrecision, kReal8}, scalar(sizeof(double), kRealNumber, ElementType::kDouble));
  types.add({kLongDouble}, scalar(sizeof(long double), kRealNumber, ElementType::kLongDouble));
  types.add({kReal2}, scalar(2, kRealNumber));
  types.add({kReal16}, scalar(16, kRealNumber));

  types.add({kCFloatComplex, kCxxFloatComplex, kComplex, kComplex8},
            scalar(2 * sizeof(float), Family::kComplex, ElementType::kComplexFloat));
  types.add({kCDoubleComplex, kCxxDoubleComplex, kDoubleComplex, kComplex16},
            scalar(2 * sizeof(double), Family::kComplex, ElementType::kComplexDouble));
  types.add({kCLongDoubleComplex, kCxxLongDoubleComplex},
            scalar(2 * sizeof(long double), Family::kComplex, ElementType::kComplexLongDouble));
  types.add({kComplex4}, scalar(4, Family::kComplex));
  types.add({kComplex32}, scalar(32, Family::kComplex));
}

constexpr void define_pairs(Definitions& types) {
  static_assert(sizeof(long) == sizeof(std::int64_t));
  types.add({kShortInt}, pair<short>(ElementType::kInt16AndIndex));
  types.add({k2int, k2integer}, pair<int>(ElementType::kInt32AndIndex));
  types.add({kLongInt}, pair<long>(ElementType::kInt64AndIndex));
  types.add({kFloatInt}, pair<float>(ElementType::kFloatAndIndex));
  types.add({kDoubleInt}, pair<double>(ElementType::kDoubleAndIndex));
  types.add({kLongDoubleInt}, pair<long double>(ElementType::kLongDoubleAndIndex));
  types.add({k2real}, pair<float, float>());
  types.add({k2doublePrecision}, pair<double, double>());
  types.add({k2complex}, scalar(4 * sizeof(float), Family::kText));
  types.add({k2doubleComplex}, scalar(4 * sizeof(double), Family::kText));
}

constexpr Datatypes define_all() {
  Definitions types;
  define_c_integers(types);
  define_other_integers(types);
  define_floating_point(types);
  define_pairs(types);
  types.add({kByte}, integer<std::uint8_t>(Family::kByte));
  types.add({kPacked, kCharacter}, scalar(1, Family::kText));
  types.add({kWchar}, scalar(sizeof(wchar_t), Family::kText));
  return types.all();
}

}  // namespace

constexpr Datatypes kDatatypes = define_all();

void type_size(DatatypeHandle datatype, Integer& size) {
  size = datatype_of(datatype).size_bytes;
}

void type_get_extent(DatatypeHandle datatype, Integer& lb, Integer& extent) {
  extent = datatype_of(datatype).extent_bytes;
  lb = 0;
}

void type_get_name(DatatypeHandle datatype, TextOut type_name, Integer& resultlen) {
  if (!datatype.is_null()) {
    datatype_of(datatype);
  }
  resultlen = type_name.assign(Predefined<Kind::kDatatype>::kNames[datatype.id]);
}

void get_count(const Receipt& status, DatatypeHandle datatype, Integer& count) {
  const std::size_t extent_bytes = datatype_of(datatype).extent_bytes;
  const bool whole = status.size_bytes % extent_bytes == 0;
  count = whole ? static_cast<Integer>(status.size_bytes / extent_bytes) : symbol::kUndefined;
}

void get_address(const void* location, Integer& address) {
  address = reinterpret_cast<std::intptr_t>(location);
}

// Addresses wrap.
Integer aint_add(Integer base, Integer disp) noexcept {
  return static_cast<Integer>(static_cast<std::uint64_t>(base) + static_cast<std::uint64_t>(disp));
}

Integer aint_diff(Integer addr1, Integer addr2) noexcept {
  return static_cast<Integer>(static_cast<std::uint64_t>(addr1) - static_cast<std::uint64_t>(addr2));
}

}  // namespace weft::mpi
