#pragma once

#include <pthread.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tests/gpusim/common/machine.h"
#include "tests/gpusim/interpreter/program.h"
#include "tests/gpusim/ordering/vector_clock.h"

namespace weft::gpusim {

inline constexpr std::size_t kWordBytes = 4;

// An access to some bytes of a word.
struct Stamp {
  Agent warp;
  LogicalTime time : 48;
  std::uint64_t card : 8;
  std::uint64_t bytes : kWordBytes;  // a bit for each; none if there was no access
  Reach reach : 2;
  bool is_observed : 1;  // a strong read has seen this write
  bool is_multicast : 1;
};

// The latest accesses to a word.
struct Cell {
  Stamp write;
  Stamp read;
  std::uint32_t value;    // that the write left
  std::uint32_t message;  // that came with it, if it was strong
};

// The accesses that a strong write passes on to a reader that acquires.
struct Message {
  static constexpr int kAnyCard = -1;

  int card;
  VectorClock to_card;
  VectorClock to_system;
};

// What the kernels of all the machine's processes have done lately. It lives in shared memory that starts as
// zeros. Its tables forget their oldest entries, which can only hide a race.
class History {
 public:
  // Every process calls it first.
  void initialize_once();

  LogicalTime now() const { return time_ + 1; }
  // Gives a time that all earlier accesses have reached and that all later ones pass.
  LogicalTime advance() { return ++time_; }

  // Everything below needs the lock, which also makes an access and its record one step.
  void lock();
  void unlock() { pthread_mutex_unlock(&mutex_); }

  // `memory` names an allocation in all processes.
  Cell& cell(std::uint64_t memory, std::uint64_t offset);

  std::uint32_t post(const Message& message);
  // Null if it is forgotten.
  const Message* find_message(std::uint32_t number) const;

  // All that the host, or a copy, could have learnt of and passed on.
  VectorClock& released_to_system() { return released_to_system_; }
  VectorClock& released_to_card(int card) { return released_to_card_[card]; }

  Agent begin_launch(std::string_view kernel);
  void end_launch(Agent launch, int card);
  // Empty if the launch is forgotten, or if its process has died under it, which orders it before the rest.
  std::optional<std::string> describe_launch(Agent warp) const;

 private:
  static constexpr std::size_t kLineBytes = 128;
  static constexpr std::size_t kSets = 8192;
  static constexpr std::size_t kWays = 4;
  static constexpr std::size_t kMessages = 8192;
  static constexpr std::size_t kLaunches = 4096;

  using Line = std::array<Cell, kLineBytes / kWordBytes>;

  struct LineTag {
    std::uint64_t memory;
    std::uint64_t number;
    std::uint64_t last_use;  // 0 if it is free
  };

  struct PostedMessage {
    std::uint32_t number;
    Message message;
  };

  struct LaunchRecord {
    Agent launch;
    int process;
    bool has_ended;
    char kernel[112];
  };

  enum class State : std::uint32_t { kZeros, kInitializing, kReady };

  std::atomic<State> state_;
  std::atomic<LogicalTime> time_;
  pthread_mutex_t mutex_;
  std::uint64_t uses_;
  std::uint64_t launch_count_;
  std::uint32_t message_count_;

  VectorClock released_to_system_;
  std::array<VectorClock, kMostDevices> released_to_card_;
  std::array<LaunchRecord, kLaunches> launches_;
  std::array<PostedMessage, kMessages> messages_;
  std::array<std::array<LineTag, kWays>, kSets> tags_;
  std::array<std::array<Line, kSets>, kWays> lines_;
};

}  // namespace weft::gpusim
