#pragma once

#include <string_view>

#include "host/bootstrap/bootstrap.h"
#include "host/watch/sentinel.h"

namespace weft::watch {

struct LastWords {
  std::string_view speaker;  // such as "rank 3"; it may be empty
  std::string_view text;
  int exit_code = 1;
  bool is_common = false;  // other ranks are likely to have the same to say
};

// Tells the ranks that one launcher has started from all others.
std::uint64_t launch_of(Bootstrap& bootstrap);

// Ends this process, its job and the jobs that are connected with it, with one message from each. Either
// pointer may be null. Any thread may call it.
[[noreturn]] void end_job(Bootstrap* bootstrap, Sentinel* sentinel, const LastWords& words);

}  // namespace weft::watch
