#include "ml/group/lowering.h"

#include <numeric>

namespace weft::ml {
namespace {

using enum coll::Collective::Kind;

// By Call::Kind.
constexpr std::array kKinds{kBarrier, kBroadcast, kAllreduce, kReduce,  kReduceScatter,
                            kGather,  kScatter,   kAllgather, kAlltoall};

std::vector<View> blocks_of(Memory whole, std::span<const std::size_t> shares) {
  std::vector<View> blocks;
  for (const std::size_t size_bytes : shares) {
    blocks.emplace_back(Buffer::host(whole.first(size_bytes)));
    whole = whole.subspan(size_bytes);
  }
  return blocks;
}

}  // namespace

Lowered::Lowered(const Call& call, Memory input)
    : collective{.kind = kKinds[static_cast<std::size_t>(call.kind)],
                 .input = call.kind == Call::Kind::kBroadcast ? Buffer() : Buffer::host(input),
                 .output = Buffer::host(call.output),
                 .root = call.root,
                 .combination = call.combination} {
  if (call.input_shares.empty() && call.output_shares.empty()) {
    collective.swaps = collective.kind == kAlltoall && input.data() == call.output.data();
    return;
  }
  blocks = std::make_unique<coll::Blocks>();
  collective.blocks = blocks.get();
  if (collective.kind == kReduceScatter) {
    blocks->share_offsets = {0};
    std::partial_sum(call.input_shares.begin(), call.input_shares.end(),
                     std::back_inserter(blocks->share_offsets));
    return;
  }
  blocks->inputs = collective.kind == kAllgather ? std::vector{View(collective.input)}
                                                 : blocks_of(input, call.input_shares);
  blocks->outputs = blocks_of(call.output, call.output_shares);
  collective = {.kind = collective.kind == kAllgather ? kAllgatherv : kAlltoallv, .blocks = blocks.get()};
}

bool moves_data(const Call& call) {
  return !call.input.empty() || !call.output.empty() ||
         (call.kind == Call::Kind::kAlltoall && !call.input_shares.empty());
}

}  // namespace weft::ml
