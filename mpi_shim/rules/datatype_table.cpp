#include "mpi_shim/rules/datatype_table.h"

#include "host/layout/builders.h"

namespace weft::mpi {
namespace {

LayoutPtr layout_of_named(const PredefinedType& type) {
  if (!type.is_pair()) {
    return *bytes_layout(type.size_bytes);
  }
  const LayoutBlock members[] = {{0, kPredefinedTypes[type.value_id].size_bytes},
                                 {type.extent_bytes / 2, kPredefinedTypes[type.index_id].size_bytes}};
  return *resized_layout(**indexed_layout(**bytes_layout(1), members), 0, type.extent_bytes);
}

// Of two synonyms, the one that the standard had first.
std::string_view default_name(DatatypeHandle handle) {
  if (handle == predefined::kLongLong) {
    return "MPI_LONG_LONG_INT";
  }
  return handle == predefined::kCFloatComplex ? "MPI_C_COMPLEX"
                                              : Predefined<Kind::kDatatype>::kNames[handle.id];
}

}  // namespace

DatatypeTable::DatatypeTable() {
  for (std::uint64_t id = 1; id < kPredefinedTypes.size(); ++id) {
    define_named({id});
  }
}

void DatatypeTable::define_named(DatatypeHandle handle) {
  const PredefinedType& facts = kPredefinedTypes[handle.id];
  Datatype& type = define(handle);
  type.layout = layout_of_named(facts);
  type.element = handle;
  type.basic_elements = facts.size_bytes == 0 ? 0 : 1;
  if (facts.is_pair()) {
    type.parts = {{{facts.value_id}, 1}, {{facts.index_id}, 1}};
    type.basic_elements = 2;
  }
  type.external32_bytes = static_cast<Integer>(external32_bytes_of(handle));
  type.alignment = static_cast<Integer>(alignment_of(handle));
  type.marks_lower_bound = handle == predefined::kLb;
  type.marks_upper_bound = handle == predefined::kUb;
  type.name = default_name(handle);
  type.committed = true;
  type.predefined = true;
}

DatatypeHandle DatatypeTable::add(TypeDefinition definition) {
  const DatatypeHandle handle = HandleTable::add();
  for (const TypePart& part : definition.parts) {
    ++(*this)[part.type].users;
  }
  (*this)[handle] = {std::move(definition)};
  return handle;
}

// A loop, since a chain of types can be longer than the stack is deep.
void DatatypeTable::take_back(DatatypeHandle handle) {
  if (Datatype& type = (*this)[handle]; --type.loans == 0 && type.is_freed) {
    release(handle);
  }
}

void DatatypeTable::release(DatatypeHandle handle) {
  if (Datatype& type = (*this)[handle]; type.loans != 0) {
    type.is_freed = true;
    return;
  }
  revoke(handle);
  std::vector<DatatypeHandle> released{handle};
  while (!released.empty()) {
    const DatatypeHandle next = released.back();
    released.pop_back();
    Datatype& type = (*this)[next];
    if (--type.users == 0) {
      for (const TypePart& part : type.parts) {
        released.push_back(part.type);
      }
      type = {};
      recycle(next);
    }
  }
}

}  // namespace weft::mpi
