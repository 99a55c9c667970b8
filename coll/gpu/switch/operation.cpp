#include "coll/gpu/switch/operation.h"

namespace weft::coll::gpu {
namespace {

using enum SwitchOperation;

struct Forms {
  std::optional<SwitchOperation> sum;
  std::optional<SwitchOperation> min;
  std::optional<SwitchOperation> max;
};

// A sum that wraps has the same bits with and without a sign, and a complex one is that of its parts.
Forms forms_for(ElementType type) {
  switch (type) {
    case ElementType::kInt32:
      return {kSumUint32, kMinInt32, kMaxInt32};
    case ElementType::kUint32:
      return {kSumUint32, kMinUint32, kMaxUint32};
    case ElementType::kInt64:
      return {kSumUint64, kMinInt64, kMaxInt64};
    case ElementType::kUint64:
      return {kSumUint64, kMinUint64, kMaxUint64};
    case ElementType::kFloat:
    case ElementType::kComplexFloat:
      return {.sum = kSumFloat};
    case ElementType::kDouble:
    case ElementType::kComplexDouble:
      return {.sum = kSumDouble};
    default:
      return {};
  }
}

// The switch would accumulate the 8-bit formats in 16 bits, and only from sm_100 on.
Forms forms_for(NarrowFloat format) {
  switch (format) {
    case NarrowFloat::kHalf:
      return {kSumHalf, kMinHalf, kMaxHalf};
    case NarrowFloat::kBfloat16:
      return {kSumBfloat16, kMinBfloat16, kMaxBfloat16};
    default:
      return {};
  }
}

}  // namespace

std::optional<SwitchOperation> switch_operation(Reduction reduction, NarrowFloat narrow) {
  const Forms forms = narrow == NarrowFloat::kNone ? forms_for(reduction.type) : forms_for(narrow);
  switch (reduction.op) {
    case Operator::kSum:
      return forms.sum;
    case Operator::kMin:
      return forms.min;
    case Operator::kMax:
      return forms.max;
    case Operator::kBitwiseAnd:
      return kAnd;
    case Operator::kBitwiseOr:
      return kOr;
    case Operator::kBitwiseXor:
      return kXor;
    default:
      return std::nullopt;
  }
}

// An average would divide a sum that has been rounded already, and that may have overflowed in 16 bits.
bool fits_a_switch(const Collective& call) {
  using Kind = Collective::Kind;
  if (call.kind != Kind::kAllreduce && call.kind != Kind::kReduceScatter) {
    return call.kind == Kind::kAllgather;
  }
  const Combination& combination = call.combination;
  return !combination.averages && switch_operation(combination.reduction, combination.narrow).has_value();
}

}  // namespace weft::coll::gpu
