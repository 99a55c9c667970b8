#include "tests/gpusim/driver/arena.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <csignal>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"

namespace weft::gpusim {
namespace {

constexpr std::size_t kGranuleBytes = 64 << 10;

// For the signal handler.
std::uint64_t arena_base = 0;
std::atomic<std::uint64_t> lent_base = 0;
std::atomic<std::size_t> lent_bytes = 0;
struct sigaction earlier_action;

std::size_t span_of(std::size_t size_bytes) {
  return (size_bytes / kGranuleBytes + 2) * kGranuleBytes;
}

void report_cpu_access(std::uint64_t address) {
  constexpr std::string_view kText = "gpusim: the CPU touched device memory at 0x";
  char line[80];
  char* end =
      std::to_chars(std::copy(kText.begin(), kText.end(), line), line + sizeof line - 1, address, 16).ptr;
  *end++ = '\n';
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line, end - line);
}

// Explains the fault, and leaves it to whoever would have had it.
void on_segmentation_fault(int signal, siginfo_t* details, void* state) {
  const auto address = reinterpret_cast<std::uint64_t>(details->si_addr);
  if (Arena::holds(address)) {
    report_cpu_access(address);
  }
  if ((earlier_action.sa_flags & SA_SIGINFO) != 0) {
    earlier_action.sa_sigaction(signal, details, state);
    return;
  }
  sigaction(signal, &earlier_action, nullptr);
  raise(signal);
}

}  // namespace

Arena::Arena() {
  void* start = mmap(nullptr, kBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    unsupported("a process that may not reserve 64 GiB of addresses; see ulimit -v");
  }
  arena_base = reinterpret_cast<std::uint64_t>(start);
  struct sigaction action {};
  action.sa_sigaction = on_segmentation_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &action, &earlier_action);
}

bool Arena::holds(std::uint64_t address) {
  return arena_base != 0 && address - arena_base < kBytes && address - lent_base >= lent_bytes;
}

std::uint64_t Arena::take(std::size_t size_bytes) {
  const std::size_t span = span_of(size_bytes);
  std::uint64_t base = arena_base + kGranuleBytes;
  for (const auto& [taken_base, taken_end] : ends_) {
    if (base + span <= taken_base) {
      break;
    }
    base = taken_end;
  }
  require(base + span <= arena_base + kBytes, CUDA_ERROR_OUT_OF_MEMORY);
  ends_[base] = base + span;
  return base;
}

bool Arena::lend(std::uint64_t base, std::size_t size_bytes) {
  const std::uint64_t end = base + span_of(size_bytes);
  const auto overlaps = [&](const auto& taken) { return taken.first < end && base < taken.second; };
  if (lent_bytes != 0 || size_bytes == 0 || !holds(base) || !holds(end - 1) ||
      std::any_of(ends_.begin(), ends_.end(), overlaps)) {
    return false;
  }
  ends_[base] = end;
  lent_base = base;
  lent_bytes = size_bytes;
  return true;
}

void Arena::end_loan() {
  if (lent_bytes.exchange(0) != 0) {
    give_back(lent_base);
  }
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

// For tests/gpusim/lent_addresses.h.
extern "C" bool gpusim_lend_addresses(void* start, std::size_t size_bytes) {
  const std::lock_guard lock(driver().mutex);
  return instance<Arena>().lend(reinterpret_cast<std::uint64_t>(start), size_bytes);
}

extern "C" void gpusim_end_loan() {
  const std::lock_guard lock(driver().mutex);
  instance<Arena>().end_loan();
}
