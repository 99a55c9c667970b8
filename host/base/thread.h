#pragma once

#include <functional>
#include <thread>

#include "host/base/status.h"

namespace weft {

// Starts a thread of Weft's own, which takes none of the program's signals. `name` has at most 15 bytes.
Result<std::thread> start_thread(const char* name, std::function<void()> run);

}  // namespace weft
