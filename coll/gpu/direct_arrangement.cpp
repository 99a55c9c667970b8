#include "coll/gpu/direct_arrangement.h"

#include <algorithm>

#include "host/base/bytes.h"

namespace weft::coll::gpu {
namespace {

using enum Collective::Kind;

// So that a warp's access stays within whole cache lines.
constexpr std::size_t kSliceAlignment = 32 * kVectorBytes;

void arrange_slice(KernelArguments& arguments, const Collective& call, const BufferStarts& starts) {
  const int ranks = arguments.ranks;
  const int place = (arguments.rank - arguments.first_owner + ranks) % ranks;
  const std::size_t whole_bytes = call.size_bytes();
  const std::size_t slice_bytes = round_up(divide_up(whole_bytes, arguments.owners), kSliceAlignment);
  const std::size_t offset = std::min(place * slice_bytes, whole_bytes);
  const std::size_t size_bytes = std::min(slice_bytes, whole_bytes - offset);
  const auto& sources = call.kind == kBroadcast ? starts.outputs : starts.inputs;
  for (int rank = arguments.first_operand; rank < arguments.end_operand; ++rank) {
    arguments.from[rank] = {sources[rank] + offset, size_bytes};
  }
  for (int rank = 0; rank < ranks; ++rank) {
    if ((arguments.takers >> rank & 1) != 0) {
      arguments.to[rank] = {starts.outputs[rank] + offset, size_bytes};
    }
  }
  arguments.largest_bytes = size_bytes;
}

void arrange_share(KernelArguments& arguments, const Collective& call, const BufferStarts& starts) {
  const std::size_t share_bytes = call.output.size;
  for (int rank = 0; rank < arguments.ranks; ++rank) {
    arguments.from[rank] = {starts.inputs[rank] + arguments.rank * share_bytes, share_bytes};
  }
  arguments.to[arguments.rank] = {call.output.data, share_bytes};
}

void arrange_copies(KernelArguments& arguments, const Collective& call, const BufferStarts& starts) {
  const std::size_t block_bytes = arguments.largest_bytes;
  const std::size_t own_offset = arguments.rank * block_bytes;
  const auto copy = [&](int rank, std::byte* to, std::byte* from) {
    if (to != from) {
      arguments.to[rank] = {to, block_bytes};
      arguments.from[rank] = {from, block_bytes};
    }
  };
  if (call.kind == kScatter) {
    copy(call.root, call.output.data, starts.inputs[call.root] + own_offset);
    return;
  }
  for (int rank = 0; rank < arguments.ranks; ++rank) {
    if (call.kind != kGather || rank == call.root) {
      const std::size_t input_offset = call.kind == kAlltoall ? rank * block_bytes : 0;
      copy(rank, starts.outputs[rank] + own_offset, call.input.data + input_offset);
    }
  }
}

}  // namespace

bool reads_peers_inputs(Collective::Kind kind) {
  return reduces(kind) || kind == kScatter;
}

bool reaches_peers_outputs(Collective::Kind kind) {
  return kind != kReduceScatter && kind != kScatter;
}

void arrange_direct(KernelArguments& arguments, const Collective& call, const BufferStarts& starts) {
  arguments.is_direct = true;
  arguments.common[kPlaces] = starts.hash;
  if (is_divided(call.kind)) {
    arrange_slice(arguments, call, starts);
  } else if (call.kind == kReduceScatter) {
    arrange_share(arguments, call, starts);
  } else {
    arrange_copies(arguments, call, starts);
  }
}

}  // namespace weft::coll::gpu
