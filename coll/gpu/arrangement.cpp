#include "coll/gpu/arrangement.h"

#include <algorithm>
#include <array>
#include <bit>

#include "coll/node/signature.h"
#include "host/base/bytes.h"
#include "host/base/hash.h"
#include "host/layout/cursor.h"

namespace weft::coll::gpu {
namespace {

using enum Collective::Kind;
using SignatureWords = std::array<std::uint64_t, 2>;

Part whole(const Buffer& buffer) {
  return {buffer.data, buffer.size};
}

// Of equal ones.
Part block(const Buffer& buffer, int rank, int ranks) {
  const std::size_t size_bytes = buffer.size / static_cast<std::size_t>(ranks);
  return whole(buffer.slice(static_cast<std::size_t>(rank) * size_bytes, size_bytes));
}

Part part_for(const Collective& call, int sender, int receiver, int ranks) {
  const auto index = static_cast<std::size_t>(receiver);
  switch (call.kind) {
    case kBroadcast:
      return sender == call.root ? whole(call.output) : Part();
    case kReduce:
    case kGather:
      return receiver == call.root ? whole(call.input) : Part();
    case kScan:
      return receiver >= sender ? whole(call.input) : Part();
    case kExscan:
      return receiver > sender ? whole(call.input) : Part();
    case kScatter:
      return sender == call.root ? block(call.input, receiver, ranks) : Part();
    case kAlltoall:
      return block(call.input, receiver, ranks);
    case kAlltoallv:
      return part_of((call.swaps ? call.blocks->outputs : call.blocks->inputs)[index]).value_or(Part());
    case kReduceScatter:
      if (call.blocks != nullptr) {
        const std::vector<std::size_t>& offsets = call.blocks->share_offsets;
        return whole(call.input.slice(offsets[index], offsets[index + 1] - offsets[index]));
      }
      return block(call.input, receiver, ranks);
    default:
      return whole(call.input);
  }
}

// Of a call that only moves data.
Part room_for(const Collective& call, int sender, int receiver, int ranks) {
  switch (call.kind) {
    case kBroadcast:
    case kScatter:
      return sender == call.root ? whole(call.output) : Part();
    case kGather:
      return receiver == call.root ? block(call.output, sender, ranks) : Part();
    case kAlltoallv:
      return part_of(call.blocks->outputs[static_cast<std::size_t>(sender)]).value_or(Part());
    default:
      return block(call.output, sender, ranks);
  }
}

void arrange_parts(KernelArguments& arguments, const Collective& call) {
  const int self = arguments.rank;
  for (int other = 0; other < arguments.ranks; ++other) {
    arguments.to[other] = part_for(call, self, other, arguments.ranks);
    if (!reduces(call.kind)) {
      arguments.from[other] = room_for(call, other, self, arguments.ranks);
    }
  }
  const Part& own = arguments.to[self];
  const Part& place = arguments.from[self];
  if (own.data == place.data && own.run_bytes == place.run_bytes && own.stride == place.stride) {
    arguments.to[self] = {};
  }
}

void arrange_arithmetic(KernelArguments& arguments, const Collective& call) {
  const Combination& combination = call.combination;
  const int self = arguments.rank;
  arguments.arithmetic = {combination.reduction, combination.narrow,
                          static_cast<std::uint8_t>(combination.averages ? arguments.ranks : 1)};
  arguments.end_operand = arguments.ranks;
  if (call.kind == kScan || call.kind == kExscan) {
    arguments.end_operand = call.kind == kScan ? self + 1 : std::max(self, 1);
  }
  const bool has_output = call.kind == kReduce ? self == call.root : call.kind != kExscan || self != 0;
  arguments.output = has_output ? whole(call.output) : Part();
}

void arrange_owners(KernelArguments& arguments, const Collective& call) {
  const std::uint32_t everyone = (1U << arguments.ranks) - 1;
  const std::uint32_t root = 1U << call.root;
  arguments.input = whole(call.input);
  arguments.first_owner = has_root(call.kind) ? call.root + 1 : 0;
  arguments.owners = has_root(call.kind) ? arguments.ranks - 1 : arguments.ranks;
  arguments.takers = call.kind == kReduce ? root : everyone;
  if (call.kind == kBroadcast) {
    (arguments.rank == call.root ? arguments.input : arguments.output) = whole(call.output);
    arguments.first_operand = call.root;
    arguments.end_operand = call.root + 1;
    arguments.takers = everyone & ~root;
  }
}

bool moves_whole_parts(Algorithm algorithm, Collective::Kind kind) {
  using enum Algorithm;
  return algorithm == kPackets || algorithm == kOneShot || algorithm == kBundle ||
         (algorithm == kSwitch && !is_divided(kind));
}

}  // namespace

std::optional<Part> part_of(const View& view) {
  if (view.is_contiguous() || view.size == 0) {
    return Part{view.origin, view.size};
  }
  const Runs runs = Cursor(view).peek(view.size);
  if (runs.size_bytes() != view.size) {
    return std::nullopt;
  }
  return Part{runs.first, view.size, runs.count == 1 ? 0 : runs.run_bytes, runs.stride};
}

std::size_t largest_part_bytes(const Collective& call, int ranks) {
  if (call.kind != kReduceScatter && call.kind != kAlltoall && call.kind != kAlltoallv) {
    return call.size_bytes();
  }
  std::size_t largest_bytes = 0;
  for (int receiver = 0; receiver < ranks; ++receiver) {
    largest_bytes = std::max(largest_bytes, part_for(call, 0, receiver, ranks).size_bytes);
  }
  return largest_bytes;
}

KernelArguments arrange(KernelArguments common, const Collective& call, const Plan& plan,
                        std::uint64_t ticket) {
  KernelArguments& arguments = common;
  const auto signature = std::bit_cast<SignatureWords>(Signature::of(call));
  arguments.common[kSignatureLow] = signature[0];
  arguments.common[kSignatureHigh] = signature[1];
  arguments.common[kTicket] = ticket;
  arguments.largest_bytes = largest_part_bytes(call, arguments.ranks);
  arguments.chunk_shift = plan.chunk_shift;
  if (reduces(call.kind)) {
    arrange_arithmetic(arguments, call);
  }
  if (moves_whole_parts(plan.algorithm, call.kind)) {
    arrange_parts(arguments, call);
  } else if (is_divided(call.kind)) {
    arrange_owners(arguments, call);
  }
  return arguments;
}

Bundle bundle_of(std::span<const Collective* const> calls) {
  Bundle bundle;
  bundle.has_a_block_per_sender = calls.front()->kind == kAllgather;
  for (const Collective* call : calls) {
    const std::size_t first_vector = size_bytes_of(bundle) / kVectorBytes;
    bundle.pieces[bundle.count++] = {(call->kind == kBroadcast ? call->output : call->input).data,
                                     call->output.data, static_cast<std::uint32_t>(call->size_bytes()),
                                     static_cast<std::uint32_t>(first_vector)};
  }
  return bundle;
}

std::size_t size_bytes_of(const Bundle& bundle) {
  if (bundle.count == 0) {
    return 0;
  }
  const Bundle::Piece& last = bundle.pieces[bundle.count - 1];
  return last.first_vector * kVectorBytes + round_up(last.size_bytes, kVectorBytes);
}

// The kernel takes only the sizes of the parts, so any address will do for the fused call's buffers.
KernelArguments arrange(const KernelArguments& common, const Collective& first, const Bundle& bundle,
                        const Plan& plan, std::uint64_t ticket) {
  const std::size_t size_bytes = size_bytes_of(bundle);
  Collective fused = first;
  fused.input = fused.output = {common.scratch[common.rank], size_bytes};
  KernelArguments arguments = arrange(common, fused, plan, ticket);
  for (int rank = 0; rank < arguments.ranks && first.kind == kAllgather; ++rank) {
    arguments.to[rank] = arguments.from[rank] = whole(fused.input);
  }
  for (const Bundle::Piece& piece : std::span(bundle.pieces, bundle.count)) {
    arguments.common[kPlaces] = hash_combine(arguments.common[kPlaces], piece.size_bytes);
  }
  return arguments;
}

}  // namespace weft::coll::gpu
