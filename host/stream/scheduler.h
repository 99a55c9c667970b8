#pragma once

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

  // Waits for the work on `window`, or for all if it is null, also in graphs that have been launched.
  virtual void finish(const rma::Window* window) = 0;
  virtual void finish(Api api) = 0;
  // From now on streams pass all work by. Gives the first failure that nobody has taken.
  virtual Status close() = 0;
};

}  // namespace weft::stream
