#include "ml/torch/elements.h"

namespace weft::ml::pytorch {
namespace {

using c10d::ReduceOp;

std::optional<Combination> elements_of(at::ScalarType type) {
  using enum ElementType;
  switch (type) {
    case at::kBool:
      return Combination{{kBool}};
    case at::kChar:
      return Combination{{kInt8}};
    case at::kByte:
      return Combination{{kUint8}};
    case at::kShort:
      return Combination{{kInt16}};
    case at::kUInt16:
      return Combination{{kUint16}};
    case at::kInt:
      return Combination{{kInt32}};
    case at::kUInt32:
      return Combination{{kUint32}};
    case at::kLong:
      return Combination{{kInt64}};
    case at::kUInt64:
      return Combination{{kUint64}};
    case at::kFloat:
      return Combination{{kFloat}};
    case at::kDouble:
      return Combination{{kDouble}};
    case at::kHalf:
      return Combination{{kFloat}, NarrowFloat::kHalf};
    case at::kBFloat16:
      return Combination{{kFloat}, NarrowFloat::kBfloat16};
    case at::kFloat8_e4m3fn:
      return Combination{{kFloat}, NarrowFloat::kE4m3};
    case at::kFloat8_e5m2:
      return Combination{{kFloat}, NarrowFloat::kE5m2};
    default:
      return std::nullopt;
  }
}

std::optional<Operator> operator_of(ReduceOp::RedOpType op, bool is_for_bools) {
  using enum Operator;
  switch (op) {
    case ReduceOp::SUM:
      return is_for_bools ? kLogicalOr : kSum;
    case ReduceOp::AVG:
    case ReduceOp::PREMUL_SUM:
      return is_for_bools ? std::nullopt : std::optional(kSum);
    case ReduceOp::PRODUCT:
      return is_for_bools ? kLogicalAnd : kProduct;
    case ReduceOp::MIN:
      return is_for_bools ? kLogicalAnd : kMin;
    case ReduceOp::MAX:
      return is_for_bools ? kLogicalOr : kMax;
    case ReduceOp::BAND:
      return is_for_bools ? kLogicalAnd : kBitwiseAnd;
    case ReduceOp::BOR:
      return is_for_bools ? kLogicalOr : kBitwiseOr;
    case ReduceOp::BXOR:
      return is_for_bools ? kLogicalXor : kBitwiseXor;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::string name_of(at::ScalarType type) {
  return std::string(c10::getDtypeNames(type).first);
}

const char* name_of(const ReduceOp& op) {
  constexpr std::array kNames{"SUM", "AVG", "PRODUCT", "MIN", "MAX", "BAND", "BOR", "BXOR", "PREMUL_SUM"};
  return op.op_ < kNames.size() ? kNames[op.op_] : "an unknown operator";
}

Combination combination_of(at::ScalarType type, const ReduceOp& op) {
  // A sum treats the two parts of a complex number alike.
  const bool is_complex = at::isComplexType(type);
  std::optional<Combination> combination = elements_of(is_complex ? c10::toRealValueType(type) : type);
  const std::optional<Operator> chosen = operator_of(op.op_, type == at::kBool);
  if (combination && chosen) {
    combination->reduction.op = *chosen;
    combination->averages = op.op_ == ReduceOp::AVG;
  }
  TORCH_CHECK_TYPE(combination && chosen && is_defined(*combination) &&
                       (!is_complex || *chosen == Operator::kSum) &&
                       (op.op_ != ReduceOp::PREMUL_SUM || !at::isIntegralType(type, true)),
                   "weft: ", name_of(op), " is not defined for ", name_of(type));
  return *combination;
}

}  // namespace weft::ml::pytorch
