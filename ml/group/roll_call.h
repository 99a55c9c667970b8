#pragma once

#include <array>
#include <map>

#include "host/engine/lane.h"

namespace weft::ml {

// Finds out who is holding up a collective, by asking all ranks how many they have begun.
class RollCall final : private Handler {
 public:
  enum class Series : std::uint8_t { kOnHost, kOnStreams };

  explicit RollCall(Lane& lane) : lane_(lane) { lane.set_handler(kRollCallHandler, *this); }
  RollCall(const RollCall&) = delete;
  RollCall& operator=(const RollCall&) = delete;

  void count_call(Series series) { ++calls_[static_cast<std::size_t>(series)]; }

  void ask(std::span<const Peer> members);
  bool have_all_answered() const;
  // Such as ": rank 1 has not made this call", or nothing.
  std::string findings(Series series) const;

 private:
  using Counts = std::array<std::uint64_t, 2>;  // by series

  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes /*header*/, const Offer& offer) override { lane_.decline(source, offer); }

  Lane& lane_;
  Counts calls_{};
  std::map<Peer, std::optional<Counts>> answers_;
};

}  // namespace weft::ml
