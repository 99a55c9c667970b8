#include "tests/model/checker.h"

#include <ucontext.h>

#include <algorithm>
#include <cerrno>
#include <unordered_set>

#include "host/base/text.h"
#include "tests/model/memory.h"

namespace weft::model {
namespace {

constexpr int kJoiner = kMaxThreads - 1;  // the thread that runs conclude()
constexpr int kNobody = -1;

// A depth-first search over sequences of choices. Each execution repeats the last one up to one choice.
class Search {
 public:
  int choose(int count) {
    if (count == 1) {
      return 0;
    }
    if (is_on_new_ground()) {
      path_.push_back({0, count});
    }
    return path_[next_++].taken;
  }

  // Whether all that can follow this state has been seen by way of another interleaving.
  bool has_covered(std::uint64_t state) { return is_on_new_ground() && !states_.insert(state).second; }

  bool advance() {
    while (!path_.empty() && ++path_.back().taken == path_.back().count) {
      path_.pop_back();
    }
    next_ = 0;
    return !path_.empty();
  }

 private:
  struct Choice {
    int taken;
    int count;
  };

  bool is_on_new_ground() const { return next_ == path_.size(); }

  std::vector<Choice> path_;
  std::size_t next_ = 0;
  std::unordered_set<std::uint64_t> states_;
};

// What lasts from one execution to the next.
struct Exploration {
  const Scenario& scenario;
  Site weakened;
  Search search;
  Verdict verdict;
  alignas(2 * kCacheLineBytes) std::array<std::byte, 8 * kKiB> block{};
  std::array<std::array<std::byte, 64 * kKiB>, kJoiner> stacks{};
};

// Threads are coroutines that give way only before a load or a lock. To give way before a store would add
// nothing: a load may ignore a store that has come, and a later store may take a place before it.
class Execution {
 public:
  explicit Execution(Exploration& exploration)
      : exploration_(exploration),
        program_(exploration.scenario.make(exploration.block.data())),
        memory_(std::span(exploration.block).first(exploration.scenario.memory_bytes)) {}

  void run();
  void run_this_thread();
  void fail(std::string_view complaint);
  Verdict& verdict() { return exploration_.verdict; }
  void note_read(Bytes bytes) { memory_.note_read(thread_, bytes); }

  std::uint64_t load(const void* atomic, std::memory_order order, Site site);
  void store(void* atomic, std::uint64_t value, std::memory_order order, Site site);
  int try_lock();
  void make_lock_consistent() { lock_is_inconsistent_ = false; }
  void unlock();

 private:
  struct Step {
    int thread;
    const char* action;
    std::uint64_t value;
    int line;
  };

  void start(int thread);
  void resume(int thread);
  void give_way();
  void end_thread();
  void maybe_die();
  void let_go_of_lock();
  bool is_ordering(std::memory_order order, Site site);
  int choose(int count) { return exploration_.search.choose(count); }

  Exploration& exploration_;
  std::unique_ptr<Program> program_;
  Memory memory_;
  std::vector<Step> steps_;

  ucontext_t scheduler_{};
  std::array<ucontext_t, kJoiner> contexts_{};
  std::vector<int> living_;
  int thread_ = kNobody;

  int lock_holder_ = kNobody;
  std::uint64_t lock_changes_ = 0;
  bool lock_is_inconsistent_ = false;
  bool lock_is_ruined_ = false;
  View lock_view_;
};

// The code under test has no way to pass it along.
Execution* current = nullptr;

void Execution::run() {
  for (int thread = 0; thread < exploration_.scenario.thread_count; ++thread) {
    start(thread);
  }
  while (!living_.empty()) {
    if (exploration_.search.has_covered(memory_.fingerprint())) {
      return;
    }
    resume(living_[choose(static_cast<int>(living_.size()))]);
  }
  thread_ = kJoiner;
  for (int thread = 0; thread < kJoiner; ++thread) {
    memory_.acquire(kJoiner, memory_.release(thread));
  }
  program_->conclude();
  ++verdict().executions;
}

void Execution::start(int thread) {
  ucontext_t& context = contexts_.at(thread);
  getcontext(&context);
  context.uc_stack.ss_sp = exploration_.stacks[thread].data();
  context.uc_stack.ss_size = exploration_.stacks[thread].size();
  makecontext(
      &context, [] { current->run_this_thread(); }, 0);
  living_.push_back(thread);
  resume(thread);
}

void Execution::resume(int thread) {
  thread_ = thread;
  swapcontext(&scheduler_, &contexts_[thread]);
  if (!memory_.race().empty()) {
    fail(memory_.race());
  }
}

void Execution::run_this_thread() {
  program_->run_thread(thread_);
  end_thread();
}

void Execution::give_way() {
  memory_.find_writes(thread_);
  if (thread_ != kJoiner) {
    swapcontext(&contexts_[thread_], &scheduler_);
  }
}

void Execution::end_thread() {
  std::erase(living_, thread_);
  give_way();
}

void Execution::fail(std::string_view complaint) {
  std::string& failure = verdict().failure;
  if (!failure.empty()) {
    return;
  }
  failure = complaint;
  for (const Step& step : steps_) {
    failure += concat("\n  thread ", step.thread, ' ', step.action, ' ', step.value,
                      step.line == 0 ? "" : concat(" in line ", step.line));
  }
}

bool Execution::is_ordering(std::memory_order order, Site site) {
  if (order == std::memory_order_relaxed) {
    return false;
  }
  if (order == std::memory_order_seq_cst) {
    fail("sequential consistency is not modelled");
  }
  verdict().ordering_sites.insert(site);
  return site != exploration_.weakened;
}

std::uint64_t Execution::load(const void* atomic, std::memory_order order, Site site) {
  give_way();
  const int option = choose(memory_.option_count(thread_, atomic));
  const std::uint64_t value = memory_.load(thread_, atomic, option, is_ordering(order, site));
  steps_.push_back({thread_, option == 0 ? "loads" : "loads the stale", value, site.line});
  return value;
}

void Execution::store(void* atomic, std::uint64_t value, std::memory_order order, Site site) {
  memory_.find_writes(thread_);
  maybe_die();
  const int option = choose(memory_.option_count(thread_, atomic));
  memory_.store(thread_, atomic, option, value, is_ordering(order, site));
  steps_.push_back({thread_, "stores", value, site.line});
}

int Execution::try_lock() {
  give_way();
  int outcome = lock_is_inconsistent_ ? EOWNERDEAD : 0;
  if (lock_is_ruined_ || lock_holder_ != kNobody) {
    outcome = lock_is_ruined_ ? ENOTRECOVERABLE : EBUSY;
  } else {
    lock_holder_ = thread_;
    memory_.remember(thread_, ++lock_changes_);
    if (is_ordering(std::memory_order_acquire, {"the lock's taking"})) {
      memory_.acquire(thread_, lock_view_);
    }
  }
  memory_.remember(thread_, outcome);
  steps_.push_back({thread_, "tries the lock and gets", static_cast<std::uint64_t>(outcome)});
  return outcome;
}

void Execution::unlock() {
  memory_.find_writes(thread_);
  maybe_die();
  lock_is_ruined_ = lock_is_inconsistent_;
  let_go_of_lock();
}

// The kernel passes on the lock of a dead process, and with it all that the process has written.
void Execution::maybe_die() {
  if (exploration_.scenario.lock_holders_die && thread_ == lock_holder_ && thread_ != kJoiner &&
      choose(2) == 1) {
    steps_.push_back({thread_, "dies with lock", lock_changes_});
    memory_.remember(thread_, EOWNERDEAD);
    lock_is_inconsistent_ = true;
    let_go_of_lock();
    end_thread();
  }
}

void Execution::let_go_of_lock() {
  lock_holder_ = kNobody;
  memory_.remember(thread_, ++lock_changes_);
  if (is_ordering(std::memory_order_release, {"the lock's release"})) {
    lock_view_ = memory_.release(thread_);
  }
}

}  // namespace

Verdict explore(const Scenario& scenario, Site weakened) {
  const std::unique_ptr<Exploration> exploration(new Exploration{scenario, weakened});
  if (scenario.memory_bytes > exploration->block.size()) {
    return {.failure = "the scenario's memory is too large"};
  }
  do {
    exploration->block.fill({});
    Execution execution(*exploration);
    current = &execution;
    execution.run();
    current = nullptr;
  } while (exploration->verdict.failure.empty() && exploration->search.advance());
  return exploration->verdict;
}

void expect(bool condition, const char* complaint) {
  if (!condition) {
    current->fail(complaint);
  }
}

void reach(const std::string& outcome) {
  current->verdict().reached.insert(outcome);
}

void note_read(Bytes bytes) {
  current->note_read(bytes);
}

std::uint64_t load(const void* atomic, std::memory_order order, Site site) {
  return current->load(atomic, order, site);
}

void store(void* atomic, std::uint64_t value, std::memory_order order, Site site) {
  current->store(atomic, value, order, site);
}

}  // namespace weft::model

int model_mutex_trylock(pthread_mutex_t* /*mutex*/) noexcept {
  return weft::model::current->try_lock();
}

int model_mutex_consistent(pthread_mutex_t* /*mutex*/) noexcept {
  weft::model::current->make_lock_consistent();
  return 0;
}

int model_mutex_unlock(pthread_mutex_t* /*mutex*/) noexcept {
  weft::model::current->unlock();
  return 0;
}
