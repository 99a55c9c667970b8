#include "mpi_shim/rules/datatypes.h"

#include "host/layout/checked.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

// The types that a constructor was given.
std::span<const TypePart> argument_types(const Datatype& type) {
  return type.predefined ? std::span<const TypePart>() : type.parts;
}

const Datatype& without_large_counts(DatatypeHandle datatype) {
  const Datatype& type = datatype_of(datatype);
  if (!type.arguments.large_counts.empty()) {
    reject(ErrorClass::kType, "datatype was made by a large-count constructor, so use this call's _c form");
  }
  return type;
}

void check_room(const char* name, Integer room, std::size_t needed) {
  if (room < static_cast<Integer>(needed)) {
    reject_value(ErrorClass::kArg, name, room, "but the datatype's constructor took ", needed);
  }
}

void store_all(const std::vector<Integer>& values, ArrayOut<Integer> array) {
  for (Integer index = 0; index < std::ssize(values); ++index) {
    array.set(index, values[index]);
  }
}

// A stretch of a type signature, in both of its measures.
struct Amount {
  Integer bytes = 0;
  Integer elements = 0;
};

// The start of a sequence of `type` that is `length` long in the measure `known`. None if that ends within a
// basic element, or overflows.
std::optional<Amount> measure(const Datatype& type, Integer length, Integer Amount::*known) {
  Checked checked;
  Amount total;
  const TypePart* part = nullptr;  // null for the sequence itself, which has no end
  while (total.*known < length) {
    const Datatype& current = part == nullptr ? type : process().datatypes[part->type];
    const Amount one{current.size_bytes(), current.basic_elements};
    const Integer fitting = one.*known == 0 ? INT64_MAX : (length - total.*known) / one.*known;
    const Integer copies = part == nullptr ? fitting : std::min(fitting, part->count);
    total.bytes = checked.add(total.bytes, checked.multiply(copies, one.bytes));
    total.elements = checked.add(total.elements, checked.multiply(copies, one.elements));
    if (part != nullptr && copies == part->count) {
      ++part;
    } else if (one.bytes != 0 && !current.parts.empty()) {
      part = current.parts.data();
    } else {
      break;
    }
  }
  return total.*known == length && !checked.overflowed() ? std::optional(total) : std::nullopt;
}

}  // namespace

Datatype& datatype_of(DatatypeHandle datatype, const char* name) {
  return process().datatypes.get(datatype, name);
}

const Datatype& committed_datatype(DatatypeHandle datatype, const char* name) {
  const Datatype& type = datatype_of(datatype, name);
  if (!type.committed) [[unlikely]] {
    reject(ErrorClass::kType, name, " is not committed; call MPI_Type_commit first");
  }
  return type;
}

OffsetRange checked_span(const Datatype& type, Integer count, const char* count_name) {
  check_count(count, count_name);
  Result<OffsetRange> span = span_of(*type.layout, static_cast<std::size_t>(count));
  if (!span.ok()) [[unlikely]] {
    reject_value(ErrorClass::kCount, count_name, count, "whose size in bytes overflows");
  }
  return *span;
}

DatatypeHandle copy_of(DatatypeHandle datatype) {
  DatatypeTable& table = process().datatypes;
  const Datatype& original = table[datatype];
  if (original.predefined) {
    return datatype;
  }
  const DatatypeHandle copy = table.add(original);
  table[copy].committed = original.committed;
  return copy;
}

void drop_copy(DatatypeHandle copy) {
  if (!process().datatypes[copy].predefined) {
    process().datatypes.release(copy);
  }
}

void type_commit(DatatypeHandle& datatype) {
  datatype_of(datatype).committed = true;
}

void type_free(DatatypeHandle& datatype) {
  if (const Datatype& type = datatype_of(datatype); type.predefined) {
    reject(ErrorClass::kType, "datatype is ", is_named(datatype) ? type.name : "a Fortran kind",
           ", which is predefined and cannot be freed");
  }
  datatype_of(datatype).attributes.clear(datatype);
  datatype_of(datatype);  // a callback may have freed it
  process().datatypes.release(datatype);
  datatype = predefined::kDatatypeNull;
}

void type_size(DatatypeHandle datatype, Integer& size) {
  size = datatype_of(datatype).size_bytes();
}

void type_get_extent(DatatypeHandle datatype, Integer& lb, Integer& extent) {
  type_lb(datatype, lb);
  type_extent(datatype, extent);
}

void type_get_true_extent(DatatypeHandle datatype, Integer& true_lb, Integer& true_extent) {
  const OffsetRange bounds = datatype_of(datatype).layout->true_bounds();
  true_lb = bounds.begin;
  true_extent = bounds.length();
}

void type_extent(DatatypeHandle datatype, Integer& extent) {
  extent = datatype_of(datatype).layout->extent();
}

void type_lb(DatatypeHandle datatype, Integer& displacement) {
  displacement = datatype_of(datatype).layout->lower_bound();
}

void type_ub(DatatypeHandle datatype, Integer& displacement) {
  displacement = datatype_of(datatype).layout->upper_bound();
}

void type_set_name(DatatypeHandle datatype, TextIn type_name) {
  datatype_of(datatype).name = type_name.as_name();
}

void type_get_name(DatatypeHandle datatype, TextOut type_name, Integer& resultlen) {
  resultlen = type_name.assign(datatype.is_null() ? "MPI_DATATYPE_NULL" : datatype_of(datatype).name);
}

void type_set_attr(DatatypeHandle datatype, Integer type_keyval, void* attribute_val) {
  datatype_of(datatype).attributes.set(datatype, type_keyval, attribute_val);
}

void type_get_attr(DatatypeHandle datatype, Integer type_keyval, void* attribute_val, Integer& flag) {
  datatype_of(datatype).attributes.get(datatype, type_keyval, attribute_val, flag);
}

void type_delete_attr(DatatypeHandle datatype, Integer type_keyval) {
  datatype_of(datatype).attributes.erase(datatype, type_keyval);
}

void type_get_envelope(DatatypeHandle datatype, Integer& num_integers, Integer& num_addresses,
                       Integer& num_datatypes, Integer& combiner) {
  without_large_counts(datatype);
  Integer num_large_counts = 0;
  type_get_envelope(datatype, num_integers, num_addresses, num_large_counts, num_datatypes, combiner);
}

void type_get_envelope(DatatypeHandle datatype, Integer& num_integers, Integer& num_addresses,
                       Integer& num_large_counts, Integer& num_datatypes, Integer& combiner) {
  const Datatype& type = datatype_of(datatype);
  num_integers = std::ssize(type.arguments.integers);
  num_addresses = std::ssize(type.arguments.addresses);
  num_large_counts = std::ssize(type.arguments.large_counts);
  num_datatypes = std::ssize(argument_types(type));
  combiner = type.arguments.combiner;
}

void type_get_contents(DatatypeHandle datatype, Integer max_integers, Integer max_addresses,
                       Integer max_datatypes, ArrayOut<Integer> integers, ArrayOut<Integer> addresses,
                       ArrayOut<DatatypeHandle> datatypes) {
  without_large_counts(datatype);
  type_get_contents(datatype, max_integers, max_addresses, 0, max_datatypes, integers, addresses, {},
                    datatypes);
}

void type_get_contents(DatatypeHandle datatype, Integer max_integers, Integer max_addresses,
                       Integer max_large_counts, Integer max_datatypes, ArrayOut<Integer> integers,
                       ArrayOut<Integer> addresses, ArrayOut<Integer> large_counts,
                       ArrayOut<DatatypeHandle> datatypes) {
  if (is_named(datatype)) {
    reject_handle(datatype, "datatype");
  }
  const Datatype& type = datatype_of(datatype);
  const std::span<const TypePart> parts = argument_types(type);
  check_room("max_integers", max_integers, type.arguments.integers.size());
  check_room("max_addresses", max_addresses, type.arguments.addresses.size());
  check_room("max_large_counts", max_large_counts, type.arguments.large_counts.size());
  check_room("max_datatypes", max_datatypes, parts.size());
  store_all(type.arguments.integers, integers);
  store_all(type.arguments.addresses, addresses);
  store_all(type.arguments.large_counts, large_counts);
  for (Integer index = 0; index < std::ssize(parts); ++index) {
    datatypes.set(index, copy_of(parts[index].type));
  }
}

void get_count(const Receipt& status, DatatypeHandle datatype, Integer& count) {
  const std::size_t unit_bytes = datatype_of(datatype).layout->size_bytes();
  if (unit_bytes == 0) {
    count = status.size_bytes == 0 ? 0 : symbol::kUndefined;
    return;
  }
  const bool whole = status.size_bytes % unit_bytes == 0;
  count = whole ? static_cast<Integer>(status.size_bytes / unit_bytes) : symbol::kUndefined;
}

void get_elements(const Receipt& status, DatatypeHandle datatype, Integer& count) {
  const std::optional<Amount> amount =
      measure(datatype_of(datatype), static_cast<Integer>(status.size_bytes), &Amount::bytes);
  count = amount ? amount->elements : symbol::kUndefined;
}

void status_set_elements(Receipt& status, DatatypeHandle datatype, Integer count) {
  check_count(count, "count");
  const Datatype& type = datatype_of(datatype);
  const std::optional<Amount> amount = measure(type, count, &Amount::elements);
  if (!amount) {
    reject_value(ErrorClass::kCount, "count", count,
                 type.size_bytes() == 0 ? "but datatype has no elements" : "whose size in bytes overflows");
  }
  status.size_bytes = static_cast<std::size_t>(amount->bytes);
}

// Addresses wrap.
Integer aint_add(Integer base, Integer disp) noexcept {
  return static_cast<Integer>(static_cast<std::uint64_t>(base) + static_cast<std::uint64_t>(disp));
}

Integer aint_diff(Integer addr1, Integer addr2) noexcept {
  return static_cast<Integer>(static_cast<std::uint64_t>(addr1) - static_cast<std::uint64_t>(addr2));
}

}  // namespace weft::mpi
