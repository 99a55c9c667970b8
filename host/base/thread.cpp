#include "host/base/thread.h"

#include <pthread.h>

#include <system_error>

#include "host/base/signals_blocked.h"

namespace weft {

Result<std::thread> start_thread(const char* name, std::function<void()> run) {
  const SignalsBlocked blocked;
  try {
    return std::thread([name, run = std::move(run)] {
      pthread_setname_np(pthread_self(), name);
      run();
    });
  } catch (const std::system_error& failure) {
    return error(Code::kOutOfResources, "cannot start the thread \"", name, "\": ", failure.what(),
                 " (raise 'ulimit -u' or 'ulimit -v')");
  }
}

}  // namespace weft
