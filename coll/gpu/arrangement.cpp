#include "coll/gpu/arrangement.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>

#include "coll/node/signature.h"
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

Signature signature_in(const std::uint64_t* greeting) {
  return std::bit_cast<Signature>(SignatureWords{greeting[kSignatureLow], greeting[kSignatureHigh]});
}

Status describe_fault(Fault fault, const Bulletin& bulletin, const KernelArguments& call) {
  if (fault == Fault::kGaveUp) {
    return error(Code::kAborted, "the team's kernels have given up waiting for a rank");
  }
  const Signature mine = signature_in(call.common);
  const Signature theirs = signature_in(bulletin.greeting);
  const std::string start = concat("ranks disagree: rank ", call.rank, " called ", mine.describe());
  if (fault == Fault::kTooLong) {
    return error(Code::kMismatch, start, " with room for ", call.from[bulletin.culprit].size_bytes,
                 " bytes from rank ", bulletin.culprit, ", which sends more");
  }
  if (mine == theirs) {
    return error(Code::kMismatch, start, " as call ", call.common[kTicket], ", but the GPU of rank ",
                 bulletin.culprit, " ran call ", bulletin.greeting[kTicket], " first");
  }
  return error(Code::kMismatch, start, ", but rank ", bulletin.culprit, " called ", theirs.describe());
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
  if (plan.algorithm == Algorithm::kPackets || plan.algorithm == Algorithm::kOneShot) {
    arrange_parts(arguments, call);
  } else {
    arrange_owners(arguments, call);
  }
  return arguments;
}

Status take_fault(Bulletin& bulletin, const KernelArguments& call) {
  const std::atomic_ref word(bulletin.fault);
  const auto fault = static_cast<Fault>(word.load(std::memory_order_acquire));
  if (fault == Fault::kNone) {
    return {};
  }
  Status failure = describe_fault(fault, bulletin, call);
  word.store(static_cast<std::uint64_t>(Fault::kNone), std::memory_order_release);
  return failure;
}

}  // namespace weft::coll::gpu
