#pragma once

#include <vector>

#include "host/proxy/read_back.h"
#include "host/proxy/references.h"
#include "host/proxy/request_ring.h"
#include "host/proxy/streams.h"

namespace weft::proxy {

// Carries out the requests of a member's kernels, in the order of their tickets. One that has to wait holds
// up those behind it, and in the end the kernels.
class KernelOrigin {
 public:
  KernelOrigin(Core& core, RequestRing& ring, Streams& streams, am::Service& active_messages)
      : core_(core), ring_(ring), streams_(streams), active_messages_(active_messages) {}

  Result<std::uint32_t> add_handler(am::HandlerKey key, am::Kind kind);
  void add_window(std::uint32_t number, const Member::Region& region) {
    references_.add_window(number, region);
  }

  // These are true if anything happened.
  bool take_requests();
  bool advance_references() { return references_.advance(); }
  bool answer_quiets();

 private:
  struct MessageHandler {
    am::HandlerKey key{};
    am::Kind kind = am::Kind::kShort;
  };
  struct Quiet {
    std::uint64_t number = 0;
    std::uint64_t ticket = 0;
  };

  // These are false if the request has to be tried again, or has failed the team.
  [[gnu::always_inline]] bool carry_out(const KernelRequest& request);
  bool put(Stream& stream, const KernelRequest& request);
  bool put_value_and_signal(Stream& stream, const KernelRequest& request);
  bool get(Stream& stream, const KernelRequest& request, const Destination& whole);
  bool transfer_by_reference(Stream& stream, const KernelRequest& request);
  bool update(Stream& stream, const KernelRequest& request);
  bool send_message(Stream& stream, const KernelRequest& request);
  bool start_quiet(const KernelRequest& request);
  [[gnu::cold]] bool reject(const KernelRequest& request);

  // The short way for the requests that are like one that has just been carried out. Gives their number.
  std::size_t take_repeats(const KernelRequest& request);
  [[gnu::cold]] void note(const KernelRequest& request, std::size_t count);

  Core& core_;
  RequestRing& ring_;
  Streams& streams_;
  am::Service& active_messages_;
  std::vector<MessageHandler> handlers_;
  std::size_t added_bytes_ = 0;  // of the next request, in earlier tries
  Fifo<Quiet> quiets_;
  References references_{core_, ring_};
  ReadBack read_back_{core_};
};

}  // namespace weft::proxy
