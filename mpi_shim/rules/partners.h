#pragma once

// What all point-to-point calls share.

#include "mpi_shim/rules/buffers.h"

namespace weft::mpi {

// The other end of a transfer, checked and in the engine's terms.
struct Partner {
  const Channel* channel = nullptr;  // null for MPI_PROC_NULL
  int rank = 0;
  int tag = 0;

  bool exists() const { return channel != nullptr; }
};

[[noreturn, gnu::cold]] void reject_tag(Integer tag, const char* name);

inline int checked_tag(Integer tag, const char* name) {
  if (static_cast<std::uint64_t>(tag) > process().tag_bound) [[unlikely]] {
    reject_tag(tag, name);
  }
  return static_cast<int>(tag);
}

inline Partner partner_at(const Channel& channel, Integer rank, const char* name, int tag) {
  if (rank >= 0 && rank < channel.size()) [[likely]] {
    return {&channel, static_cast<int>(rank), tag};
  }
  if (rank != symbol::kProcNull) {
    reject_value(ErrorClass::kRank, name, rank, "but comm has ranks 0 to ", channel.size() - 1);
  }
  return {};
}

inline Partner destination(CommHandle comm, Integer dest, Integer tag, const char* tag_name = "tag") {
  const Channel& channel = communicator(comm).channel();
  check_not_revoked(channel);
  return partner_at(channel, dest, "dest", checked_tag(tag, tag_name));
}

inline Partner origin(CommHandle comm, Integer source, Integer tag, const char* tag_name = "tag") {
  const Channel& channel = communicator(comm).channel();
  check_not_revoked(channel);
  const int wanted_tag = tag == symbol::kAnyTag ? kAnyTag : checked_tag(tag, tag_name);
  if (source == symbol::kAnySource) {
    return {&channel, kAnySource, wanted_tag};
  }
  return partner_at(channel, source, "source", wanted_tag);
}

// These three are for a partner that exists. The first is false, with nothing sent, unless a standard send
// can complete at once.
[[gnu::always_inline]] inline bool try_send(const Partner& to, const View& payload) {
  return process().messenger().try_send(*to.channel, to.rank, to.tag, payload);
}

inline void start_send(const Partner& to, const View& payload, SendRequest& request,
                       SendMode mode = SendMode::kStandard) {
  process().messenger().send(*to.channel, to.rank, to.tag, payload, request, mode);
}

[[gnu::always_inline]] inline void start_receive(const Partner& from, const View& buffer,
                                                 ReceiveRequest& request) {
  process().messenger().receive(*from.channel, from.rank, from.tag, buffer, request);
}

// Both are for a request that has been started.
inline void cancel_transfer(ReceiveRequest& request) {
  if (!request.done()) {
    Messenger::cancel(request);
  }
}

// A send to this process is settled at once, so that the next test can say whether to receive it.
inline void cancel_transfer(SendRequest& request) {
  process().messenger().cancel(request);
  Lane& lane = process().lane();
  bool may_settle = request.destination() == PeerTable::self() && !lane.in_progress();
  while (may_settle && !request.done()) {
    may_settle = lane.progress();
  }
}

inline void finish_receive(ReceiveRequest& request, Receipt& status) {
  block_on(request);
  fill(status, request.arrival());
  check(request.status());
}

// A payload, packed in host memory of its own.
class PackedCopy {
 public:
  PackedCopy() = default;
  explicit PackedCopy(const View& payload);

  View view() const { return Buffer::host(bytes_.get(), size_bytes_); }

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::size_t size_bytes_ = 0;
};

}  // namespace weft::mpi
