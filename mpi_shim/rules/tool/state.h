#pragma once

// What the tool interface keeps. It lives before MPI_Init and after MPI_Finalize, under a lock of its own
// that is taken after the lane's.

#include <map>
#include <mutex>
#include <set>

#include "host/observe/recorder.h"
#include "mpi_shim/rules/entry_guards.h"
#include "mpi_shim/rules/error.h"

namespace weft::mpi::tool {

// Handles are numbers that are never reused. 0 is the null handle of every kind.
constexpr Integer kAllHandles = -1;

struct Stopwatch {
  Integer session = 0;
  Integer variable = 0;
  std::uint64_t counted = 0;                  // before the latest start
  std::optional<std::uint64_t> started_from;  // the total then
};

struct State {
  Integer new_handle() { return ++last_handle; }

  Integer users = 0;
  Integer thread_level = symbol::kThreadSingle;
  Integer last_handle = 1 << 16;  // above those of the enumerations
  std::map<Integer, Integer> control_handles;
  std::set<Integer> sessions;
  std::map<Integer, Stopwatch> stopwatches;

  runtime::Instance* instance = nullptr;
  std::optional<Settings> settings;  // once the process has joined its job
  bool counts = false;
  Recorder::Tallies last_totals{};
};

// Holds the lock for one call.
class Call {
 public:
  enum class Needs : std::uint8_t { kInitialized, kNothing };

  explicit Call(Needs needs = Needs::kInitialized);

  State* operator->() const { return &state_; }
  // Tells a running process what the tools need of it.
  void apply() const;
  Recorder::Tallies totals() const;

 private:
  std::unique_lock<std::mutex> lock_;
  State& state_;
};

// When the process has joined its job, and before it leaves.
void watch(runtime::Instance& instance);
void stop_watching();

// The tool interface's way to return a string. Either pointer may be null.
void give_text(std::string_view text, char* buffer, int* length);
void check_index(Integer index, Integer count);

}  // namespace weft::mpi::tool
