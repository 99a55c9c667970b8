#include "mpi_shim/rules/window_updates.h"

#include "mpi_shim/rules/datatypes.h"
#include "mpi_shim/rules/operations.h"

namespace weft::mpi {
namespace {

std::string_view name_of_named(DatatypeHandle datatype) {
  return Predefined<Kind::kDatatype>::kNames[datatype.id];
}

DatatypeHandle element_of(DatatypeHandle datatype, const char* name) {
  if (dense_bytes_of(datatype) != 0) [[likely]] {
    return datatype;
  }
  const DatatypeHandle element = committed_datatype(datatype, name).element;
  if (element.is_null()) {
    reject(ErrorClass::kType, name, " is not made of one predefined type");
  }
  return element;
}

// To be replaced or read, a type without arithmetic can pass for any other of its size.
ElementType engine_type_of(DatatypeHandle element) {
  const PredefinedType& type = kPredefinedTypes[element.id];
  if (type.element) [[likely]] {
    return *type.element;
  }
  for (const ElementType stand_in :
       {ElementType::kUint8, ElementType::kUint16, ElementType::kUint32, ElementType::kUint64,
        ElementType::kComplexDouble, ElementType::kComplexLongDouble}) {
    if (size_of(stand_in) == type.size_bytes) {
      return stand_in;
    }
  }
  reject(ErrorClass::kUnsupportedOperation, "Weft has no atomic access to ", name_of_named(element));
}

}  // namespace

rma::Update checked_update(OpHandle op, DatatypeHandle target_datatype, std::size_t size_bytes) {
  if (op.is_null()) [[unlikely]] {
    reject_handle(op, "op");
  }
  if (op.id >= std::size(Predefined<Kind::kOp>::kNames)) [[unlikely]] {
    reject(ErrorClass::kOp, "op is ", reinterpret_cast<const void*>(op.spelling()),
           ", which is not a predefined operation");
  }
  rma::Update update{.kind =
                         op == predefined::kNoOp ? rma::Update::Kind::kNoOp : rma::Update::Kind::kReplace};
  if (size_bytes == 0) [[unlikely]] {
    return update;
  }
  const DatatypeHandle element = element_of(target_datatype, "target_datatype");
  update.skips_padding = dense_bytes_of(element) == 0;
  if (op == predefined::kNoOp || op == predefined::kReplace) {
    update.reduction.type = engine_type_of(element);
  } else {
    update.kind = rma::Update::Kind::kReduce;
    update.reduction = checked_reduction(op, element);
  }
  return update;
}

// Two names for the same bits, such as MPI_INT and MPI_INT32_T, count as one.
void check_same_elements(DatatypeHandle datatype, const char* name, DatatypeHandle target_datatype) {
  if (datatype == target_datatype) [[likely]] {
    return;
  }
  const DatatypeHandle here = element_of(datatype, name);
  const DatatypeHandle there = element_of(target_datatype, "target_datatype");
  if (engine_type_of(here) != engine_type_of(there)) {
    reject(ErrorClass::kType, name, " is made of ", name_of_named(here), ", but target_datatype of ",
           name_of_named(there));
  }
}

const PredefinedType& checked_predefined(DatatypeHandle datatype) {
  if (dense_bytes_of(datatype) == 0 && !datatype_of(datatype).predefined) [[unlikely]] {
    reject(ErrorClass::kType, "datatype is derived, but this call takes only predefined ones");
  }
  return kPredefinedTypes[element_of(datatype, "datatype").id];
}

ElementType checked_swap_type(DatatypeHandle datatype) {
  const Family family = checked_predefined(datatype).family;
  const DatatypeHandle element = element_of(datatype, "datatype");
  if (family != Family::kCInteger && family != Family::kOtherInteger && family != Family::kLogical &&
      family != Family::kByte) [[unlikely]] {
    reject(ErrorClass::kType, "datatype is ", name_of_named(element),
           ", which is not an integer, a logical or MPI_BYTE");
  }
  return engine_type_of(element);
}

}  // namespace weft::mpi
