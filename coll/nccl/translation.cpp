#include "coll/nccl/translation.h"

#include <bit>

namespace weft::coll::nccl {
namespace {

using enum Collective::Kind;
using Function = Step::Function;

struct Arithmetic {
  Type type = Type::kUint8;
  Op op = Op::kSum;
  std::size_t unit_bytes = 1;
};

std::optional<Op> op_for(const Combination& combination) {
  const bool is_bool = combination.reduction.type == ElementType::kBool;
  switch (combination.reduction.op) {
    case Operator::kSum:
      return combination.averages ? Op::kAverage : Op::kSum;
    case Operator::kProduct:
      return Op::kProduct;
    case Operator::kMin:
      return Op::kMin;
    case Operator::kMax:
      return Op::kMax;
    case Operator::kLogicalAnd:
      return is_bool ? std::optional(Op::kMin) : std::nullopt;
    case Operator::kLogicalOr:
      return is_bool ? std::optional(Op::kMax) : std::nullopt;
    default:
      return std::nullopt;
  }
}

std::optional<Type> type_for(ElementType type) {
  switch (type) {
    case ElementType::kInt8:
      return Type::kInt8;
    case ElementType::kBool:
    case ElementType::kUint8:
      return Type::kUint8;
    case ElementType::kInt32:
      return Type::kInt32;
    case ElementType::kUint32:
      return Type::kUint32;
    case ElementType::kInt64:
      return Type::kInt64;
    case ElementType::kUint64:
      return Type::kUint64;
    case ElementType::kFloat:
    case ElementType::kComplexFloat:
      return Type::kFloat;
    case ElementType::kDouble:
    case ElementType::kComplexDouble:
      return Type::kDouble;
    default:
      return std::nullopt;
  }
}

// For an average NCCL multiplies each input by 1/n, both in the narrow format. In 16 bits that is exact only
// for a power of two, and in 8 bits small inputs vanish.
std::optional<Type> type_for(NarrowFloat format, Op op, const Abilities& abilities) {
  if (size_of(format) == 1) {
    const Type type = format == NarrowFloat::kE4m3 ? Type::kE4m3 : Type::kE5m2;
    return abilities.reduces_fp8 && op != Op::kAverage ? std::optional(type) : std::nullopt;
  }
  if (op == Op::kAverage && !std::has_single_bit(static_cast<unsigned>(abilities.ranks))) {
    return std::nullopt;
  }
  return format == NarrowFloat::kHalf ? Type::kHalf : Type::kBfloat16;
}

std::optional<Arithmetic> arithmetic_for(const Combination& combination, const Abilities& abilities) {
  const ElementType element = combination.reduction.type;
  const bool is_complex = element == ElementType::kComplexFloat || element == ElementType::kComplexDouble;
  const std::optional<Op> op = op_for(combination);
  if (combination.user != nullptr || !op || (is_complex && combination.reduction.op != Operator::kSum)) {
    return std::nullopt;
  }
  const std::optional<Type> type = combination.narrow == NarrowFloat::kNone
                                       ? type_for(element)
                                       : type_for(combination.narrow, *op, abilities);
  if (!type) {
    return std::nullopt;
  }
  return Arithmetic{*type, *op, combination.element_bytes() / (is_complex ? 2 : 1)};
}

std::vector<Step> reduction_steps(const Collective& call, int rank, const Arithmetic& arithmetic) {
  const auto step = [&](Function function, const Buffer& input, int root) {
    std::byte* const output = function != Function::kReduce || root == rank ? call.output.data : nullptr;
    return Step{function, input.data,      output,       input.size / arithmetic.unit_bytes,
                root,     arithmetic.type, arithmetic.op};
  };
  if (call.kind != kReduceScatter) {
    return {step(call.kind == kReduce ? Function::kReduce : Function::kAllreduce, call.input, call.root)};
  }
  if (call.blocks == nullptr) {
    // NCCL counts one share.
    return {step(Function::kReduceScatter, call.input.slice(0, call.output.size), 0)};
  }
  const std::vector<std::size_t>& offsets = call.blocks->share_offsets;
  std::vector<Step> steps;
  for (std::size_t owner = 0; owner + 1 < offsets.size(); ++owner) {
    const Buffer share = call.input.slice(offsets[owner], offsets[owner + 1] - offsets[owner]);
    steps.push_back(step(Function::kReduce, share, static_cast<int>(owner)));
  }
  return steps;
}

// A rank's block for itself is a message too, which NCCL leaves out if it is in place.
std::vector<Step> transfer_steps(const Transfers& transfers) {
  std::vector<Step> steps;
  steps.reserve(transfers.sent.size() + transfers.received.size());
  for (const auto& [to, view] : transfers.sent) {
    steps.push_back({.function = Function::kSend, .input = view.origin, .count = view.size, .rank = to});
  }
  for (const auto& [from, view] : transfers.received) {
    steps.push_back(
        {.function = Function::kReceive, .output = view.origin, .count = view.size, .rank = from});
  }
  return steps;
}

std::vector<Step> steps_for(const Collective& call, int rank, const Abilities& abilities, std::byte* spare) {
  if (reduces(call.kind)) {
    return reduction_steps(call, rank, arithmetic_for(call.combination, abilities).value_or(Arithmetic()));
  }
  switch (call.kind) {
    case kBarrier:
      return {{Function::kAllreduce, spare, spare, 1}};
    case kBroadcast:
      return {{Function::kBroadcast, call.output.data, call.output.data, call.output.size, call.root}};
    case kAllgather:
      return {{Function::kAllgather, call.input.data, call.output.data, call.input.size}};
    default:
      return transfer_steps(Transfers::of(call, rank, abilities.ranks));
  }
}

}  // namespace

bool has_translation(const Collective& call, const Abilities& abilities) {
  if (call.border != 0 || call.swaps || call.kind == kScan || call.kind == kExscan) {
    return false;
  }
  return !reduces(call.kind) || arithmetic_for(call.combination, abilities).has_value();
}

std::vector<Step> translate(const Collective& call, int rank, const Abilities& abilities, std::byte* spare) {
  std::vector<Step> steps = steps_for(call, rank, abilities, spare);
  std::erase_if(steps, [](const Step& step) { return step.count == 0; });
  return steps;
}

Transfers Transfers::of(const Collective& call, int rank, int ranks) {
  const bool gathers = call.kind == kGather || call.kind == kGatherv;
  const bool scatters = call.kind == kScatter || call.kind == kScatterv;
  Transfers transfers;
  if (call.kind == kNeighbours) {
    for (std::size_t index = 0; index < call.blocks->inputs.size(); ++index) {
      transfers.sent.push_back({call.blocks->destinations[index], call.blocks->inputs[index]});
    }
    for (std::size_t index = 0; index < call.blocks->outputs.size(); ++index) {
      transfers.received.push_back({call.blocks->sources[index], call.blocks->outputs[index]});
    }
    return transfers;
  }
  // One side of the call has a block for each rank, or only one.
  const auto block = [&](bool is_input, bool is_single, int other) {
    const auto index = static_cast<std::size_t>(is_single ? 0 : other);
    if (has_blocks(call.kind)) {
      return (is_input ? call.blocks->inputs : call.blocks->outputs)[index];
    }
    const Buffer& buffer = is_input ? call.input : call.output;
    const std::size_t size_bytes = buffer.size / static_cast<std::size_t>(is_single ? 1 : ranks);
    return View(buffer.slice(index * size_bytes, size_bytes));
  };
  const auto passes = [&](int from, int to) {
    return (!gathers || to == call.root) && (!scatters || from == call.root);
  };
  for (int other = 0; other < ranks; ++other) {
    if (passes(rank, other)) {
      transfers.sent.push_back({other, block(true, gathers || call.kind == kAllgatherv, other)});
    }
    if (passes(other, rank)) {
      transfers.received.push_back({other, block(false, scatters, other)});
    }
  }
  return transfers;
}

}  // namespace weft::coll::nccl
