#pragma once

#include <array>
#include <optional>

#include "host/reduce/reduction.h"
#include "mpi_shim/names.h"

namespace weft::mpi {

// The groups of types by which the standard says which operations apply.
enum class Family : std::uint8_t {
  kText,  // and all else that no operation applies to
  kCInteger,
  kOtherInteger,  // Fortran's, and those that all languages share
  kFloatingPoint,
  kLogical,
  kComplex,
  kByte,
  kPair,
};

// Eight bytes, so that a look-up multiplies nothing.
struct PredefinedType {
  std::uint8_t size_bytes = 0;  // 0 for the null handle and the markers MPI_LB and MPI_UB
  std::uint8_t extent_bytes = 0;
  std::uint8_t dense_bytes = 0;  // the size, or 0 for a pair with padding
  Family family = Family::kText;
  std::optional<ElementType> element;  // none where the engine has no arithmetic for it
  std::uint8_t value_id = 0;           // of a pair: the handles of its two members
  std::uint8_t index_id = 0;

  bool is_pair() const { return value_id != 0; }
};

using PredefinedTypes = std::array<PredefinedType, std::size(Predefined<Kind::kDatatype>::kNames)>;
[[gnu::visibility("hidden")]] extern const PredefinedTypes kPredefinedTypes;

inline bool is_named(DatatypeHandle datatype) {
  return datatype.id < kPredefinedTypes.size();
}

// The size of a named type whose arrays have no gaps, and 0 for any other handle.
inline std::size_t dense_bytes_of(DatatypeHandle datatype) {
  return is_named(datatype) ? kPredefinedTypes[datatype.id].dense_bytes : 0;
}

// Of a named type.
std::size_t alignment_of(DatatypeHandle datatype);
std::size_t external32_bytes_of(DatatypeHandle datatype);

}  // namespace weft::mpi
