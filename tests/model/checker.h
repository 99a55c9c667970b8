// A model checker for a few threads that share one block of memory. It runs the program again and again,
// until it has seen every interleaving, every store that each load may read, and every order of the stores.
//
// It sees atomics through model::Atomic, plain writes by what has changed in the block, and plain reads where
// the program notes them. It knows no fences, read-modify-writes or sequential consistency.

#pragma once

#include <pthread.h>

#include <atomic>
#include <functional>
#include <memory>
#include <set>
#include <string>

#include "host/base/bytes.h"

namespace weft::model {

// One run of the code under test. It does the same whenever it loads the same. A thread may be stopped for
// good at any atomic or lock, so it owns nothing, and it gives up instead of spinning.
class Program {
 public:
  virtual ~Program() = default;

  virtual void run_thread(int thread) = 0;
  // After all threads, as if it had joined them.
  virtual void conclude() {}
};

// Where the source has an atomic operation.
struct Site {
  std::string_view file;
  int line = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the comparison with 0 for one of pointers
  auto operator<=>(const Site&) const = default;
};

struct Scenario {
  int thread_count = 2;
  std::size_t memory_bytes = 0;
  bool lock_holders_die = false;  // before any store, and before they unlock
  // Is given zeroed memory.
  std::function<std::unique_ptr<Program>(std::byte* memory)> make;
};

struct Verdict {
  std::string failure;  // the first, with the steps that led to it
  std::size_t executions = 0;
  std::set<Site> ordering_sites;  // the releases and acquires that ran
  std::set<std::string> reached;
};

// The operation at `weakened` is taken as relaxed.
Verdict explore(const Scenario& scenario, Site weakened = {});

// ---- For the program

void expect(bool condition, const char* complaint);
// Adds to Verdict::reached.
void reach(const std::string& outcome);
void note_read(Bytes bytes);

std::uint64_t load(const void* atomic, std::memory_order order, Site site);
void store(void* atomic, std::uint64_t value, std::memory_order order, Site site);

// Like the real one, it can lie in zeroed memory that was never constructed.
template <class T>
class Atomic {
 public:
  static constexpr bool is_always_lock_free = sizeof(T) <= sizeof(std::uint64_t);

  T load(std::memory_order order, const char* file = __builtin_FILE(), int line = __builtin_LINE()) const {
    return read_as<T>(bytes_of(model::load(this, order, {file, line})));
  }

  void store(T value, std::memory_order order, const char* file = __builtin_FILE(),
             int line = __builtin_LINE()) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof(T));
    model::store(this, bits, order, {file, line});
  }

 private:
  [[maybe_unused]] T room_;
};

}  // namespace weft::model

// The program's one robust mutex. The build puts these in place of the C library's.
extern "C" {
int model_mutex_trylock(pthread_mutex_t* mutex) noexcept;
int model_mutex_consistent(pthread_mutex_t* mutex) noexcept;
int model_mutex_unlock(pthread_mutex_t* mutex) noexcept;
}
