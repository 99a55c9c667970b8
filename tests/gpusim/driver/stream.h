#pragma once

#include <cuda.h>

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "tests/gpusim/driver/context.h"

namespace weft::gpusim {

class Stream;

// A point in a stream: it is reached when all the work before it has finished.
struct Mark {
  std::shared_ptr<const Stream> stream;  // null for a mark that is always reached
  std::uint64_t position = 0;

  bool is_reached() const;
  void wait() const;
};

// A queue of work that its own thread runs in order.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  enum Kind : std::uint8_t {
    kLegacy,  // waits for all blocking streams of its context, and they for it
    kBlocking,
    kNonBlocking,
  };

  static std::shared_ptr<Stream> start(Context& context, Kind kind);
  Stream(Context& context, Kind kind) : context_(context), kind_(kind) {}

  Context& context() const { return context_; }
  Kind kind() const { return kind_; }
  Mark tail() const { return {shared_from_this(), enqueued_}; }
  std::uint64_t finished() const { return finished_; }

  // `run` is called without the driver's mutex, and not at all after a fault.
  Mark enqueue(std::function<void()> run, std::vector<Mark> after = {});
  // Waits for all that is queued, and fails the call if the context has had a fault.
  void synchronize();
  // The thread ends when the queue is empty.
  void close();

 private:
  struct Work {
    std::function<void()> run;
    std::vector<Mark> after;
  };

  void serve();

  Context& context_;
  Kind kind_;
  std::deque<Work> queue_;
  std::condition_variable_any has_work_;
  std::uint64_t enqueued_ = 0;
  std::uint64_t finished_ = 0;
  bool is_closed_ = false;
};

// Also knows the default streams of the current context. Fails the call if the context has had a fault.
std::shared_ptr<Stream> find_stream(CUstream handle);

// The answer to a query. A caller that polls gives its core to the streams' threads.
CUresult query(const std::function<bool()>& is_ready);

// Waits for all of a context's streams, and fails the call if it has had a fault.
void synchronize(Context& context);

// Waits for the streams in which a context's synchronous copies and fills run.
void wait_for_default_streams(Context& context);

void destroy_streams(Context& context);
void destroy_events(Context& context);

}  // namespace weft::gpusim
