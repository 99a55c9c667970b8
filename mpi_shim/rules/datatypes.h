#pragma once

#include <array>

#include "host/reduce/reduction.h"
#include "mpi_shim/rules/arguments.h"
#include "mpi_shim/rules/error.h"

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

// A pair's padding travels with it, so a message is `count` extents long.
struct Datatype {
  std::uint8_t size_bytes = 0;
  std::uint8_t extent_bytes = 0;  // 0 for a handle that is not a usable type
  Family family = Family::kText;
  std::optional<ElementType> element;  // none where the engine has no arithmetic for it
};

using Datatypes = std::array<Datatype, std::size(Predefined<Kind::kDatatype>::kNames)>;
[[gnu::visibility("hidden")]] extern const Datatypes kDatatypes;

inline const Datatype& datatype_of(DatatypeHandle datatype, const char* name = "datatype") {
  if (datatype.id >= kDatatypes.size() || kDatatypes[datatype.id].extent_bytes == 0) [[unlikely]] {
    reject_handle(datatype, name);
  }
  return kDatatypes[datatype.id];
}

void type_size(DatatypeHandle datatype, Integer& size);
void type_get_extent(DatatypeHandle datatype, Integer& lb, Integer& extent);
void type_get_name(DatatypeHandle datatype, TextOut type_name, Integer& resultlen);
void get_count(const Receipt& status, DatatypeHandle datatype, Integer& count);

void get_address(const void* location, Integer& address);
Integer aint_add(Integer base, Integer disp) noexcept;
Integer aint_diff(Integer addr1, Integer addr2) noexcept;

}  // namespace weft::mpi
