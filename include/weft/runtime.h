#pragma once

#include <concepts>
#include <memory>

#include "weft/library.h"
#include "weft/team.h"

namespace weft {

struct RuntimeOptions {
  enum class Threads {
    kOneAtATime,  // takes no lock
    kMultiple,    // any thread may call at any time
  };
  enum class Service {
    kOnDemand,     // the service thread starts when a window needs it
    kProgress,     // it starts at once; handlers and callbacks still run only inside the program's calls
    kRunHandlers,  // it also runs them, at any time
  };

  Threads threads = Threads::kOneAtATime;
  Service service = Service::kOnDemand;
  bool counters = false;  // see weft/counters.h
};

// A program's or a library's hold on Weft. The first joins the job, and the last to finalize leaves it;
// MPI_Init and MPI_Finalize count as one. All ranks make their runtimes in the same order, while no other
// thread is calling Weft.
class Runtime {
 public:
  explicit Runtime(const RuntimeOptions& options = {});
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  // Finalizes, unless an exception is unwinding the stack: the other ranks then see this one end as a
  // failure.
  ~Runtime();

  // All ranks of the job.
  const Team& world() const { return world_; }

  // Library::on_request() and on_reply(), for the program's own handlers.
  template <class Function>
  [[nodiscard]] auto on_request(const HandlerName& name, Function function) const {
    return Library(*this, "").on_request(name, std::move(function));
  }
  template <class Function>
  [[nodiscard]] auto on_reply(const HandlerName& name, Function function) const {
    return Library(*this, "").on_reply(name, std::move(function));
  }

  // The next four calls also throw the failures of active messages that no call was waiting for, such as an
  // unknown handler.

  // Advances communication and runs the handlers that are due.
  void progress();
  // Makes progress until `done()`, which runs on this thread and never during a handler. Throws if a rank
  // dies meanwhile, or if nothing is left that could end the wait.
  template <std::predicate Done>
  void wait_until(Done done) {
    wait_until([](void* erased) -> bool { return (*static_cast<Done*>(erased))(); }, &done);
  }
  // Waits until all requests that this process has sent have been handled, and their replies have run.
  void drain();

  // The last one in a process waits for all ranks to finalize. What was made from this runtime can then only
  // be destroyed.
  void finalize();

 private:
  void wait_until(bool (*done)(void*), void* argument);

  Team world_;
  int exceptions_in_flight_ = 0;  // when it was made
};

}  // namespace weft
