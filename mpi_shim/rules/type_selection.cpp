#include "mpi_shim/rules/type_selection.h"

#include <limits>

#include "mpi_shim/rules/process.h"
#include "mpi_shim/rules/type_recipe.h"

namespace weft::mpi {
namespace {

using namespace predefined;

// One of gfortran's kinds, with its decimal precision and range.
struct FortranKind {
  DatatypeHandle type;
  Integer precision;
  Integer range;
};

constexpr Integer kLongDigits = std::numeric_limits<long double>::digits10;
constexpr FortranKind kIntegerKinds[] = {
    {kInteger1, 0, 2}, {kInteger2, 0, 4}, {kInteger4, 0, 9}, {kInteger8, 0, 18}, {kInteger16, 0, 38}};
constexpr FortranKind kRealKinds[] = {
    {kReal4, 6, 37}, {kReal8, 15, 307}, {kLongDouble, kLongDigits, 4931}, {kReal16, 33, 4931}};
constexpr FortranKind kComplexKinds[] = {{kComplex8, 6, 37},
                                         {kComplex16, 15, 307},
                                         {kCLongDoubleComplex, kLongDigits, 4931},
                                         {kComplex32, 33, 4931}};

// MPI_UNDEFINED is below every precision and range.
DatatypeHandle smallest_kind(std::span<const FortranKind> kinds, Integer p, Integer r) {
  if (p == symbol::kUndefined && r == symbol::kUndefined) {
    reject(ErrorClass::kArg, "neither a precision nor a range is given");
  }
  for (const FortranKind& kind : kinds) {
    if (p <= kind.precision && r <= kind.range) {
      return kind.type;
    }
  }
  const bool is_precision = p > kinds.back().precision;
  reject_value(ErrorClass::kArg, is_precision ? "p" : "r", is_precision ? p : r, "but no kind has more than ",
               is_precision ? kinds.back().precision : kinds.back().range);
}

// The same arguments give the same handle, since the program cannot free it.
DatatypeHandle unnamed_type(Integer combiner, const std::vector<Integer>& integers, DatatypeHandle named) {
  DatatypeTable& table = process().datatypes;
  for (const DatatypeHandle known : table.fortran_kinds) {
    if (table[known].arguments.combiner == combiner && table[known].arguments.integers == integers) {
      return known;
    }
  }
  const DatatypeHandle handle = TypeRecipe(Form::kOrdinary, combiner).finish(table[named].layout, {named, 1});
  Datatype& type = table[handle];
  type.arguments.integers = integers;
  type.committed = true;
  type.predefined = true;
  table.fortran_kinds.push_back(handle);
  return handle;
}

std::vector<DatatypeHandle> sized_types_of(Integer typeclass) {
  switch (typeclass) {
    case symbol::kTypeclassInteger:
      return {kInteger1, kInteger2, kInteger4, kInteger8, kInteger16};
    case symbol::kTypeclassReal:
      return {kReal2, kReal4, kReal8, kReal16};
    case symbol::kTypeclassComplex:
      return {kComplex4, kComplex8, kComplex16, kComplex32};
    default:
      reject_value(ErrorClass::kArg, "typeclass", typeclass, "which is not a class of types");
  }
}

}  // namespace

void type_create_f90_integer(Integer r, DatatypeHandle& newtype) {
  newtype =
      unnamed_type(symbol::kCombinerF90Integer, {r}, smallest_kind(kIntegerKinds, symbol::kUndefined, r));
}

void type_create_f90_real(Integer p, Integer r, DatatypeHandle& newtype) {
  newtype = unnamed_type(symbol::kCombinerF90Real, {p, r}, smallest_kind(kRealKinds, p, r));
}

void type_create_f90_complex(Integer p, Integer r, DatatypeHandle& newtype) {
  newtype = unnamed_type(symbol::kCombinerF90Complex, {p, r}, smallest_kind(kComplexKinds, p, r));
}

void type_match_size(Integer typeclass, Integer size, DatatypeHandle& datatype) {
  for (const DatatypeHandle type : sized_types_of(typeclass)) {
    if (kPredefinedTypes[type.id].size_bytes == size) {
      datatype = type;
      return;
    }
  }
  reject_value(ErrorClass::kArg, "size", size, "which no type of ", to_text(typeclass), " has");
}

// The standard lets a library have only the named pairs.
void type_get_value_index(DatatypeHandle value_type, DatatypeHandle index_type, DatatypeHandle& pair_type) {
  datatype_of(value_type, "value_type");
  datatype_of(index_type, "index_type");
  pair_type = kDatatypeNull;
  for (const DatatypeHandle pair : {kFloatInt, kDoubleInt, kLongInt, k2int, kShortInt, kLongDoubleInt, k2real,
                                    k2doublePrecision, k2integer}) {
    const PredefinedType& facts = kPredefinedTypes[pair.id];
    if (facts.value_id == value_type.id && facts.index_id == index_type.id) {
      pair_type = pair;
    }
  }
}

}  // namespace weft::mpi
