// Large puts and gets of kernels, which the network's RMA moves from and to their memory.
//
//   put:  window's put ... at the next signal, fence or quiet: window's flush, then Record::kNetworkWrote,
//         at which the target flushes its GPU before it serves what follows
//   get:  window's get, a flush of this GPU, and only then the answer
//
// One that follows a fence starts when the records before that have been acknowledged.

#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "host/proxy/streams.h"

namespace weft::proxy {

class References {
 public:
  enum class Outcome : std::uint8_t {
    kStarted,
    kNotYet,  // also if it has failed the team
    kNoWay,   // it is for the stream to carry
  };

  References(Core& core, const RequestRing& ring) : core_(core), ring_(ring), routes_(core.peers.size()) {}
  References(const References&) = delete;
  References& operator=(const References&) = delete;
  ~References();

  void add_window(std::uint32_t number, const Member::Region& region);
  // For a kPutFrom or a kGetTo.
  Outcome start(Stream& stream, const KernelRequest& request);
  // True if anything happened.
  bool advance() { return (retired_ != started_ || !finishing_.empty()) && advance_unfinished(); }

 private:
  static constexpr std::size_t kMostTransfers = 64;

  struct Transfer final : Completion {
    void complete(Status status) override;

    KernelRequest request;
    std::unique_ptr<Transfer> self;  // once its owner has gone
  };

  // The transfers with one rank since they were last finished.
  class Route final : public Detour {
   public:
    Route(References& owner, Stream& stream) : owner_(owner), stream_(stream) {}

    void add(const KernelRequest& request, std::uint64_t number);
    bool try_to_finish(Outbox& outbox) override;
    Stream& stream() const { return stream_; }

   private:
    struct Written {
      std::uint16_t window = 0;
      std::uint64_t flush_ticket = 0;
    };

    void start_flushes();
    bool has_flushed(const Written& written) const;

    References& owner_;
    Stream& stream_;
    std::uint64_t end_ = 0;  // of its transfers' numbers
    std::vector<Written> written_;
    bool is_finishing_ = false;
  };

  // Null if there is none, or no more.
  rma::Window* window(std::uint32_t number) const;
  Route& route_of(Stream& stream);
  Transfer& transfer(std::uint64_t number) { return *transfers_[number % kMostTransfers]; }
  bool advance_unfinished();
  bool retire();
  void fail(const KernelRequest& request, const Status& cause);

  Core& core_;
  const RequestRing& ring_;
  std::vector<Member::Region> regions_;         // by window
  std::vector<std::unique_ptr<Route>> routes_;  // by rank; null until it is used
  // No transfer starts while there are any, or a quiet of the host's might never find all routes finished.
  std::vector<Route*> finishing_;
  std::array<std::unique_ptr<Transfer>, kMostTransfers> transfers_;
  std::uint64_t started_ = 0;
  std::uint64_t retired_ = 0;
};

}  // namespace weft::proxy
