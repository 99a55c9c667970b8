#pragma once

#include <chrono>
#include <memory>

#include "host/stream/work.h"

namespace weft::stream {

// One of the program's streams, such as a cudaStream_t.
enum class Handle : std::uintptr_t {};

inline Handle handle_of(void* stream) {
  return Handle{reinterpret_cast<std::uintptr_t>(stream)};
}

// The front door that a call came through. One may finalize while the other goes on.
enum class Api : std::uint8_t { kNative, kMpi };

// Runs work when a GPU's stream reaches it, and holds the stream back until it has ended. All calls but
// close() let other threads in, so no handler makes them.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  // Does the set-up that the first enqueue() on a GPU would do, which may wait for running kernels.
  virtual Status prepare(Handle stream) = 0;
  // Queues nothing if it fails, as it does with what take_failure() would have given.
  virtual Status enqueue(Handle stream, std::unique_ptr<Work> work, Api api) = 0;
  // The first failure, since the last one taken, of work that was queued or captured on the stream. A stream
  // keeps it while it is being captured.
  virtual Status take_failure(Handle stream) = 0;

  // ---- For a watchdog. These three call no driver, so a task may use them.

  virtual Status take_any_failure() = 0;
  // Describes the oldest work that was queued by then, outside a graph, and has not ended.
  virtual std::optional<std::string> find_due(std::chrono::steady_clock::time_point queued_by) = 0;
  // Whether no work is left, not even in a graph.
  virtual bool is_idle() = 0;

  // Waits for the work on `window`, or for all if it is null, also in graphs that have been launched.
  virtual void finish(const rma::Window* window) = 0;
  virtual void finish(Api api) = 0;
  // From now on streams pass all work by. Gives the first failure that nobody has taken.
  virtual Status close() = 0;
  // Once it is closed and idle, frees what it would leave to the end of the process. It may wait for the GPU.
  virtual void release() = 0;
};

}  // namespace weft::stream
