#include "coll/gpu/faults.h"

#include <array>
#include <atomic>
#include <bit>

#include "coll/node/signature.h"

namespace weft::coll::gpu {
namespace {

Signature signature_in(const std::uint64_t* greeting) {
  return std::bit_cast<Signature>(std::array{greeting[kSignatureLow], greeting[kSignatureHigh]});
}

Status describe_fault(Fault fault, const Bulletin& bulletin, const KernelArguments& call,
                      std::span<const int> names) {
  if (fault == Fault::kGaveUp) {
    return error(Code::kAborted, "the team's kernels have given up waiting for a rank");
  }
  const auto name = [&](std::size_t rank) { return names.empty() ? static_cast<int>(rank) : names[rank]; };
  const int culprit = name(bulletin.culprit);
  if (fault == Fault::kTrouble) {
    return call.is_direct ? error(Code::kMisuse, "rank ", culprit, " has freed its window")
                          : error(Code::kAborted, "the stage before has failed in rank ", culprit);
  }
  const Signature mine = signature_in(call.common);
  const Signature theirs = signature_in(bulletin.greeting);
  const std::string start = concat("ranks disagree: rank ", name(call.rank), " called ", mine.describe());
  if (fault == Fault::kTooLong) {
    return error(Code::kMismatch, start, " with room for ", call.from[bulletin.culprit].size_bytes,
                 " bytes from rank ", culprit, ", which sends more");
  }
  if (mine != theirs) {
    return error(Code::kMismatch, start, ", but rank ", culprit, " called ", theirs.describe());
  }
  if (call.common[kTicket] != bulletin.greeting[kTicket]) {
    return error(Code::kMismatch, start, " as call ", call.common[kTicket], ", but the GPU of rank ", culprit,
                 " ran call ", bulletin.greeting[kTicket], " first");
  }
  return error(Code::kMismatch, start, ", as did rank ", culprit,
               call.is_direct ? ", but with buffers elsewhere in the windows"
                              : ", but on registered buffers, or fused from calls of other sizes");
}

}  // namespace

Status take_fault(Bulletin& bulletin, const KernelArguments& call, std::span<const int> names) {
  const std::atomic_ref word(bulletin.fault);
  const auto fault = static_cast<Fault>(word.load(std::memory_order_acquire));
  if (fault == Fault::kNone) {
    return {};
  }
  Status failure = describe_fault(fault, bulletin, call, names);
  word.store(static_cast<std::uint64_t>(Fault::kNone), std::memory_order_release);
  return failure;
}

}  // namespace weft::coll::gpu
