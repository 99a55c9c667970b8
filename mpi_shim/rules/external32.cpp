// In external32 numbers are big-endian, a long has 32 bits, a wchar_t 16, and a long double is IEEE's
// binary128.

#include "mpi_shim/rules/external32.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cstring>

#include "host/base/function_ref.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

static_assert(std::endian::native == std::endian::little);

#if LDBL_MANT_DIG == 113
using Binary128 = long double;
#else
using Binary128 = __float128;
#endif

// A named type's real numbers or integers: a complex number is two.
struct Scalars {
  Integer count = 0;
  std::size_t native_bytes = 0;
  std::size_t external_bytes = 0;
  bool is_long_double = false;
  bool is_signed_long = false;
};

Scalars scalars_of(TypePart part) {
  const PredefinedType& type = kPredefinedTypes[part.type.id];
  const std::size_t halves = type.family == Family::kComplex ? 2 : 1;
  return {.count = part.count * static_cast<Integer>(halves),
          .native_bytes = type.size_bytes / halves,
          .external_bytes = external32_bytes_of(part.type) / halves,
          .is_long_double =
              type.element == ElementType::kLongDouble || type.element == ElementType::kComplexLongDouble,
          .is_signed_long = part.type == predefined::kLong};
}

// Walks a type signature in order, with a stack of its own, since types nest to any depth.
void for_each_scalar(TypePart data, FunctionRef<void(const Scalars&)> visit) {
  const DatatypeTable& table = process().datatypes;
  std::vector<TypePart> pending{data};
  while (!pending.empty()) {
    const TypePart next = pending.back();
    pending.pop_back();
    const Datatype& type = table[next.type];
    if (next.count == 0 || type.size_bytes() == 0) {
      continue;
    }
    if (!type.element.is_null() && !kPredefinedTypes[type.element.id].is_pair()) {
      const Scalars scalars = scalars_of({type.element, next.count * type.basic_elements});
      for (Integer index = 0; index < scalars.count; ++index) {
        visit(scalars);
      }
    } else {
      pending.push_back({next.type, next.count - 1});
      pending.insert(pending.end(), type.parts.rbegin(), type.parts.rend());
    }
  }
}

template <class To, class From>
void convert_in_place(std::byte* number) {
  From from;
  std::memcpy(&from, number, sizeof(From));
  const auto to = static_cast<To>(from);
  std::memcpy(number, &to, sizeof(To));
}

constexpr std::size_t kLargestScalarBytes = 16;

}  // namespace

// A value too large for its external size keeps its low bytes, as the standard advises.
void to_external32(TypePart data, const std::byte* native, std::byte* external) {
  for_each_scalar(data, [&](const Scalars& scalar) {
    std::byte number[kLargestScalarBytes];
    std::memcpy(number, native, scalar.native_bytes);
    if (scalar.is_long_double) {
      convert_in_place<Binary128, long double>(number);
    }
    external = std::reverse_copy(number, number + scalar.external_bytes, external);
    native += scalar.native_bytes;
  });
}

void from_external32(TypePart data, const std::byte* external, std::byte* native) {
  for_each_scalar(data, [&](const Scalars& scalar) {
    std::byte number[kLargestScalarBytes] = {};
    std::reverse_copy(external, external + scalar.external_bytes, number);
    if (scalar.is_long_double) {
      convert_in_place<long double, Binary128>(number);
    } else if (scalar.is_signed_long) {
      convert_in_place<long, std::int32_t>(number);
    }
    native = std::copy_n(number, scalar.native_bytes, native);
    external += scalar.external_bytes;
  });
}

}  // namespace weft::mpi
