#include "mpi_shim/rules/predefined_types.h"

#include <algorithm>
#include <bit>
#include <type_traits>

namespace weft::mpi {
namespace {

constexpr PredefinedType scalar(std::size_t size_bytes, Family family,
                                std::optional<ElementType> element = {}) {
  const auto size = static_cast<std::uint8_t>(size_bytes);
  return {size, size, size, family, element};
}

template <class T>
constexpr PredefinedType integer(Family family = Family::kCInteger) {
  using enum ElementType;
  constexpr ElementType kSigned[] = {kInt8, kInt16, kInt32, kInt64};
  constexpr ElementType kUnsigned[] = {kUint8, kUint16, kUint32, kUint64};
  return scalar(sizeof(T), family, (std::is_signed_v<T> ? kSigned : kUnsigned)[std::countr_zero(sizeof(T))]);
}

constexpr std::size_t scalar_alignment(const PredefinedType& type) {
  return type.family == Family::kComplex ? type.size_bytes / 2 : type.size_bytes;
}

class Definitions {
 public:
  constexpr void add(std::initializer_list<DatatypeHandle> handles, PredefinedType datatype) {
    for (const DatatypeHandle handle : handles) {
      all_[handle.id] = datatype;
    }
  }

  // A C struct of two scalars.
  constexpr void add_pair(DatatypeHandle handle, DatatypeHandle value, DatatypeHandle index,
                          std::optional<ElementType> element = {}) {
    const PredefinedType& first = all_[value.id];
    const PredefinedType& second = all_[index.id];
    PredefinedType pair = scalar(first.size_bytes + second.size_bytes, Family::kPair, element);
    pair.extent_bytes = 2 * std::max(first.size_bytes, second.size_bytes);
    pair.dense_bytes = pair.size_bytes == pair.extent_bytes ? pair.size_bytes : 0;
    pair.value_id = static_cast<std::uint8_t>(value.id);
    pair.index_id = static_cast<std::uint8_t>(index.id);
    all_[handle.id] = pair;
  }

  constexpr const PredefinedTypes& all() const { return all_; }

 private:
  PredefinedTypes all_{};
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
  types.add({kReal2, kMpixCFloat16, kMpixBfloat16}, scalar(2, kRealNumber));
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
  types.add_pair(kShortInt, kShort, kInt, ElementType::kInt16AndIndex);
  types.add_pair(k2int, kInt, kInt, ElementType::kInt32AndIndex);
  types.add_pair(k2integer, kInteger, kInteger, ElementType::kInt32AndIndex);
  types.add_pair(kLongInt, kLong, kInt, ElementType::kInt64AndIndex);
  types.add_pair(kFloatInt, kFloat, kInt, ElementType::kFloatAndIndex);
  types.add_pair(kDoubleInt, kDouble, kInt, ElementType::kDoubleAndIndex);
  types.add_pair(kLongDoubleInt, kLongDouble, kInt, ElementType::kLongDoubleAndIndex);
  types.add_pair(k2real, kReal, kReal);
  types.add_pair(k2doublePrecision, kDoublePrecision, kDoublePrecision);
  types.add_pair(k2complex, kComplex, kComplex);
  types.add_pair(k2doubleComplex, kDoubleComplex, kDoubleComplex);
}

constexpr PredefinedTypes define_all() {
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

constexpr PredefinedTypes kPredefinedTypes = define_all();

std::size_t alignment_of(DatatypeHandle datatype) {
  const PredefinedType& type = kPredefinedTypes[datatype.id];
  if (type.is_pair()) {
    return std::max(scalar_alignment(kPredefinedTypes[type.value_id]),
                    scalar_alignment(kPredefinedTypes[type.index_id]));
  }
  return std::max<std::size_t>(scalar_alignment(type), 1);
}

// The table of "External Data Representation: external32" in the standard.
std::size_t external32_bytes_of(DatatypeHandle datatype) {
  const PredefinedType& type = kPredefinedTypes[datatype.id];
  if (type.is_pair()) {
    return external32_bytes_of({type.value_id}) + external32_bytes_of({type.index_id});
  }
  if (datatype == kLong || datatype == kUnsignedLong) {
    return 4;
  }
  return datatype == kWchar ? 2 : type.size_bytes;
}

}  // namespace weft::mpi
