#pragma once

#include "mpi_shim/rules/arguments.h"
#include "mpi_shim/rules/datatype_table.h"

namespace weft::mpi {

// `name` is that of the argument.
Datatype& datatype_of(DatatypeHandle datatype, const char* name = "datatype");
// For a type that describes data to move.
const Datatype& committed_datatype(DatatypeHandle datatype, const char* name = "datatype");
// The offsets that `count` copies touch. Rejects a count that is negative or too large.
OffsetRange checked_span(const Datatype& type, Integer count, const char* count_name);

// A handle that must be freed, unless the type is predefined. The original may be one that has been freed.
DatatypeHandle copy_of(DatatypeHandle datatype);
void drop_copy(DatatypeHandle copy);

void type_commit(DatatypeHandle& datatype);
void type_free(DatatypeHandle& datatype);

void type_size(DatatypeHandle datatype, Integer& size);
void type_get_extent(DatatypeHandle datatype, Integer& lb, Integer& extent);
void type_get_true_extent(DatatypeHandle datatype, Integer& true_lb, Integer& true_extent);
void type_extent(DatatypeHandle datatype, Integer& extent);
void type_lb(DatatypeHandle datatype, Integer& displacement);
void type_ub(DatatypeHandle datatype, Integer& displacement);

void type_set_name(DatatypeHandle datatype, TextIn type_name);
void type_get_name(DatatypeHandle datatype, TextOut type_name, Integer& resultlen);

void type_set_attr(DatatypeHandle datatype, Integer type_keyval, void* attribute_val);
void type_get_attr(DatatypeHandle datatype, Integer type_keyval, void* attribute_val, Integer& flag);
void type_delete_attr(DatatypeHandle datatype, Integer type_keyval);

void type_get_envelope(DatatypeHandle datatype, Integer& num_integers, Integer& num_addresses,
                       Integer& num_datatypes, Integer& combiner);
void type_get_envelope(DatatypeHandle datatype, Integer& num_integers, Integer& num_addresses,
                       Integer& num_large_counts, Integer& num_datatypes, Integer& combiner);
void type_get_contents(DatatypeHandle datatype, Integer max_integers, Integer max_addresses,
                       Integer max_datatypes, ArrayOut<Integer> integers, ArrayOut<Integer> addresses,
                       ArrayOut<DatatypeHandle> datatypes);
void type_get_contents(DatatypeHandle datatype, Integer max_integers, Integer max_addresses,
                       Integer max_large_counts, Integer max_datatypes, ArrayOut<Integer> integers,
                       ArrayOut<Integer> addresses, ArrayOut<Integer> large_counts,
                       ArrayOut<DatatypeHandle> datatypes);

void get_count(const Receipt& status, DatatypeHandle datatype, Integer& count);
void get_elements(const Receipt& status, DatatypeHandle datatype, Integer& count);
void status_set_elements(Receipt& status, DatatypeHandle datatype, Integer count);

Integer aint_add(Integer base, Integer disp) noexcept;
Integer aint_diff(Integer addr1, Integer addr2) noexcept;

}  // namespace weft::mpi
