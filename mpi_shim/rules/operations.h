#pragma once

#include <memory>
#include <optional>

#include "host/reduce/combination.h"
#include "mpi_shim/rules/callbacks.h"

namespace weft::mpi {

inline bool is_predefined(OpHandle op) {
  return op.id < std::size(Predefined<Kind::kOp>::kNames);
}

// ---- The predefined operations (operations.cpp)

// Rejects a pair that the standard does not allow, or that the engine cannot compute. A derived type
// stands for the one named type that it consists of.
Reduction checked_reduction(OpHandle op, DatatypeHandle datatype);
// None in place of a rejection, for a named type.
std::optional<Reduction> find_reduction(OpHandle op, DatatypeHandle datatype);
// As checked_reduction(), for a collective, which also takes floats of 16 bits.
Combination checked_combination(OpHandle op, DatatypeHandle datatype);

// Null unless the engine lacks the arithmetic and make_wide_operator() has it.
std::unique_ptr<UserOperator> wide_operator_for(OpHandle op, DatatypeHandle datatype);
// Null for a named type that it does not know (wide_operations.cpp).
std::unique_ptr<UserOperator> make_wide_operator(Operator op, DatatypeHandle element);

void reduce_local(const void* inbuf, void* inoutbuf, Integer count, DatatypeHandle datatype, OpHandle op);

// ---- The program's (user_operations.cpp)

std::unique_ptr<UserOperator> make_user_operator(OpHandle op, DatatypeHandle datatype);

void op_create(UserFunction user_fn, Integer commute, OpHandle& op);
void op_free(OpHandle& op);
void op_commutative(OpHandle op, Integer& commute);

}  // namespace weft::mpi
