#include "host/watch/last_words.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <bit>
#include <cstdio>

#include "host/base/system.h"

namespace weft::watch {
namespace {

using namespace std::chrono_literals;

// Hydra kills a job at an abort without reading what is left in its ranks' pipes.
void wait_for_errors_to_be_read() {
  for (int attempt = 0; attempt < 200 && is_pipe(STDERR_FILENO); ++attempt) {
    int unread_bytes = 0;
    if (ioctl(STDERR_FILENO, FIONREAD, &unread_bytes) != 0 || unread_bytes == 0) {
      return;
    }
    usleep(1000);
  }
}

// Weft's launcher picks one rank's words. Under any other, ranks take turns in groups that double in size.
bool wait_for_turn(Bootstrap& bootstrap, const Sentinel* sentinel, bool is_common) {
  if (is_common) {
    std::this_thread::sleep_for(100ms * std::bit_width(static_cast<unsigned>(bootstrap.launcher().rank())));
  }
  return sentinel == nullptr || !sentinel->has_heard(Notice::Kind::kAborted, launch_of(bootstrap));
}

}  // namespace

std::uint64_t launch_of(Bootstrap& bootstrap) {
  // The launchers of two clusters may give their jobs the same name.
  const std::vector<int>& clients = bootstrap.clients();
  const int client = clients.empty() ? 0 : clients[static_cast<std::size_t>(bootstrap.rank())];
  return hash_combine(hash_text(bootstrap.job_name()), static_cast<std::uint64_t>(client));
}

void end_job(Bootstrap* bootstrap, Sentinel* sentinel, const LastWords& words) {
  // A shell sees only the low byte, in which a failure must not look like success.
  const int exit_code = words.exit_code != 0 && words.exit_code % 256 == 0 ? 1 : words.exit_code;
  const std::string line = concat(words.speaker, words.speaker.empty() ? "" : ": ", words.text);
  if (bootstrap == nullptr) {
    report(line);
    _exit(exit_code);
  }
  Bootstrap& launcher = bootstrap->launcher();
  if (!launcher.is_mpiexec() && wait_for_turn(*bootstrap, sentinel, words.is_common)) {
    report(line);
  }
  if (sentinel != nullptr) {
    sentinel->announce({.kind = Notice::Kind::kAborted,
                        .subject = launch_of(*bootstrap),
                        .exit_code = exit_code,
                        .text = std::string(words.text)});
  }
  wait_for_errors_to_be_read();
  launcher.abort(exit_code, line);
  _exit(exit_code);
}

}  // namespace weft::watch
