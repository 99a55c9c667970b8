#pragma once

#include <memory>

#include "host/messaging/messenger.h"
#include "mpi_shim/rules/error.h"
#include "mpi_shim/rules/receipts.h"

namespace weft::mpi {

inline void throw_if_failed(std::optional<Error> failure) {
  if (failure) [[unlikely]] {
    throw Error(std::move(*failure));
  }
}

// What a request stands for, unless that is one plain send or receive.
class Activity {
 public:
  Activity() = default;
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;
  virtual ~Activity() = default;

  // The next thing to wait for, or null once all is done. It is good until the lane is next shared.
  virtual Request* pending() = 0;
  // What MPI_Finalize waits for if the program has freed the request.
  virtual SendRequest* outgoing() { return nullptr; }

  // These three are for an activity that is done.
  virtual Status outcome() const { return {}; }
  // Fills in an empty status, and may throw. `is_last` is false while the program only looks.
  virtual void conclude(Receipt& /*status*/, bool /*is_last*/) {}
  // Says whose handler an error goes to, if not the communicator's.
  virtual void blame(Error& /*error*/) const {}

  // MPI_Cancel and MPI_Request_free. Either may refuse by throwing. A failure that let_go() returns
  // is raised once the request has been freed.
  virtual void cancel() {}
  virtual std::optional<Error> let_go() { return {}; }

  // A persistent activity is idle until it is started, and again once the program has completed it.
  bool is_persistent() const { return life_ != Life::kOnce; }
  bool is_idle() const { return life_ == Life::kIdle; }
  void make_idle() { life_ = Life::kIdle; }
  void start() {
    restart();
    life_ = Life::kStarted;
  }

 private:
  enum class Life : std::uint8_t { kOnce, kIdle, kStarted };

  virtual void restart() {}

  Life life_ = Life::kOnce;
};

inline Request* unless_done(Request& request) {
  return request.done() ? nullptr : &request;
}

// For a transfer that has not been started, and may never be.
inline void mark_done(Request& request) {
  request.Request::complete({});
}

// Stands for something that only another call of the program can bring about.
class AwaitedCall final : public Request {
 public:
  explicit AwaitedCall(const char* function) : function_(function) {}

  std::string describe() const override { return concat("call of ", function_); }

 private:
  const char* function_;
};

// What a request stands for. As it is made, and as it is kept for reuse, it is a send that has completed, so
// such a send sets nothing here.
struct Operation {
  bool done() const {
    return request != nullptr ? request->done() : activity == nullptr || activity->pending() == nullptr;
  }
  // Done, with no failure and no activity.
  bool has_plainly_succeeded() const {
    return request != nullptr ? request->done() && request->status().ok() : activity == nullptr;
  }
  bool is_idle() const { return activity != nullptr && activity->is_idle(); }

  Request* pending() const {
    if (activity != nullptr) {
      return activity->pending();
    }
    return done() ? nullptr : request;
  }
  Status outcome() const {
    if (activity != nullptr) {
      return activity->outcome();
    }
    return request != nullptr ? request->status() : Status();
  }
  // Fills in an empty status, for an operation that has no activity.
  void describe(Receipt& status) const {
    if (request == &receive) {
      fill(status, receive);
    } else if (request == &send) {
      status.cancelled = send.cancelled();
    } else if (is_from_proc_null) {
      status.source = symbol::kProcNull;
    }
  }

  Request* request = nullptr;  // `receive`, `send` or null
  std::unique_ptr<Activity> activity;
  CommHandle comm;  // which it keeps alive, unless it is null
  bool is_from_proc_null = false;
  ReceiveRequest receive;
  SendRequest send;
};

// What MPI_Mprobe has taken out of matching.
struct ClaimedMessage {
  KeptMessage* message = nullptr;
  CommHandle comm;  // which it keeps alive
};

}  // namespace weft::mpi
