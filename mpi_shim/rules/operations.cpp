#include "mpi_shim/rules/operations.h"

#include "host/reduce/combiner.h"
#include "mpi_shim/rules/staging.h"

namespace weft::mpi {
namespace {

template <class... Families>
constexpr unsigned set_of(Families... families) {
  return ((1U << static_cast<unsigned>(families)) | ...);
}

struct Definition {
  Operator op = Operator::kSum;
  unsigned families = 0;  // none for a handle that is not a reduction
};

// The table of "Predefined Reduction Operations" in the standard. As in MPICH, the logical ones take all
// integers.
constexpr auto kOperations = [] {
  constexpr unsigned kIntegers = set_of(Family::kCInteger, Family::kOtherInteger);
  constexpr unsigned kOrdered = kIntegers | set_of(Family::kFloatingPoint);
  constexpr unsigned kNumbers = kOrdered | set_of(Family::kComplex);
  constexpr unsigned kTruthValues = kIntegers | set_of(Family::kLogical);
  constexpr unsigned kBits = kIntegers | set_of(Family::kByte);

  std::array<Definition, std::size(Predefined<Kind::kOp>::kNames)> all{};
  all[predefined::kSum.id] = {Operator::kSum, kNumbers};
  all[predefined::kProd.id] = {Operator::kProduct, kNumbers};
  all[predefined::kMin.id] = {Operator::kMin, kOrdered};
  all[predefined::kMax.id] = {Operator::kMax, kOrdered};
  all[predefined::kLand.id] = {Operator::kLogicalAnd, kTruthValues};
  all[predefined::kLor.id] = {Operator::kLogicalOr, kTruthValues};
  all[predefined::kLxor.id] = {Operator::kLogicalXor, kTruthValues};
  all[predefined::kBand.id] = {Operator::kBitwiseAnd, kBits};
  all[predefined::kBor.id] = {Operator::kBitwiseOr, kBits};
  all[predefined::kBxor.id] = {Operator::kBitwiseXor, kBits};
  all[predefined::kMinloc.id] = {Operator::kMinLocation, set_of(Family::kPair)};
  all[predefined::kMaxloc.id] = {Operator::kMaxLocation, set_of(Family::kPair)};
  return all;
}();

[[noreturn, gnu::cold]] void reject_pair(ErrorClass error_class, OpHandle op, const char* complaint,
                                         DatatypeHandle datatype) {
  reject(error_class, "op is ", Predefined<Kind::kOp>::kNames[op.id], complaint,
         datatype.is_null() ? "given, whose elements differ in type"
                            : Predefined<Kind::kDatatype>::kNames[datatype.id]);
}

DatatypeHandle named_element_of(DatatypeHandle datatype) {
  return is_named(datatype) && !datatype.is_null() ? datatype : committed_datatype(datatype).element;
}

[[gnu::always_inline]] inline Operator checked_operator(OpHandle op, DatatypeHandle datatype) {
  const PredefinedType& type = kPredefinedTypes[datatype.id];
  if (op.id >= kOperations.size() || kOperations[op.id].families == 0) [[unlikely]] {
    reject_handle(op, "op");
  }
  if ((kOperations[op.id].families & set_of(type.family)) == 0) [[unlikely]] {
    reject_pair(ErrorClass::kOp, op, ", which is not defined for the datatype ", datatype);
  }
  return kOperations[op.id].op;
}

}  // namespace

Reduction checked_reduction(OpHandle op, DatatypeHandle datatype) {
  datatype = named_element_of(datatype);
  const Operator checked = checked_operator(op, datatype);
  const PredefinedType& type = kPredefinedTypes[datatype.id];
  if (!type.element) [[unlikely]] {
    reject_pair(ErrorClass::kUnsupportedOperation, op, ", which Weft does not implement for the datatype ",
                datatype);
  }
  return {*type.element, checked};
}

std::optional<Reduction> find_reduction(OpHandle op, DatatypeHandle datatype) {
  const PredefinedType& type = kPredefinedTypes[datatype.id];
  if (op.id >= kOperations.size() || (kOperations[op.id].families & set_of(type.family)) == 0 ||
      !type.element) {
    return std::nullopt;
  }
  return Reduction{*type.element, kOperations[op.id].op};
}

std::unique_ptr<UserOperator> wide_operator_for(OpHandle op, DatatypeHandle datatype) {
  const DatatypeHandle element = named_element_of(datatype);
  return kPredefinedTypes[element.id].element ? nullptr
                                              : make_wide_operator(checked_operator(op, element), element);
}

Combination checked_combination(OpHandle op, DatatypeHandle datatype) {
  if (const std::optional<Reduction> plain = is_named(datatype) ? find_reduction(op, datatype) : std::nullopt)
      [[likely]] {
    return {*plain};
  }
  const DatatypeHandle element = named_element_of(datatype);
  const bool is_half = element == predefined::kReal2 || element == predefined::kMpixCFloat16;
  if (!is_half && element != predefined::kMpixBfloat16) [[likely]] {
    return {checked_reduction(op, datatype)};
  }
  if (!op.is_null() && (kOperations[op.id].families & set_of(Family::kFloatingPoint)) == 0) {
    reject_pair(ErrorClass::kOp, op, ", which is not defined for the datatype ", element);
  }
  return {checked_reduction(op, predefined::kFloat), is_half ? NarrowFloat::kHalf : NarrowFloat::kBfloat16};
}

void reduce_local(const void* inbuf, void* inoutbuf, Integer count, DatatypeHandle datatype, OpHandle op) {
  const std::unique_ptr<UserOperator> user =
      is_predefined(op) ? wide_operator_for(op, datatype) : make_user_operator(op, datatype);
  Combiner combiner(user ? Combination{.user = user.get()} : checked_combination(op, datatype), 2);
  Staging staging;
  const auto operand = [&](const void* address, const char* name, Access access) {
    return user ? staging.data(address, count, datatype, {name, "count", "datatype"}, access)
                : staging.operand(address, count, datatype, name, access);
  };
  const Buffer left = operand(inbuf, "inbuf", Access::kRead);
  const Buffer right = operand(inoutbuf, "inoutbuf", Access::kUpdate);
  if (overlap(left, right)) {
    reject(ErrorClass::kBuffer, "inbuf (", inbuf, ") overlaps inoutbuf (", static_cast<const void*>(inoutbuf),
           ")");
  }
  if (right.size != 0) {
    const std::byte* terms = staging.on_host(left, Access::kRead).data;
    std::byte* results = staging.on_host(right, Access::kUpdate).data;
    Status outcome;
    {
      const CallbackScope unlocked;
      outcome = combiner.combine(results, terms, results, right.size);
    }
    check(outcome);
  }
  staging.deliver();
}

}  // namespace weft::mpi
