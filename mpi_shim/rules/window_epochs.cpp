#include "mpi_shim/rules/window_epochs.h"

#include "mpi_shim/rules/groups.h"
#include "mpi_shim/rules/kernels.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

rma::Window& engine_of(WinHandle win) {
  return *window(win).engine;
}

void allow_only(Assertions given, unsigned allowed, const char* names) {
  if ((given.modes & ~allowed) != 0) [[unlikely]] {
    reject_value(ErrorClass::kAssert, "assertion", given.spelling, "but this call takes only ", names);
  }
}

rma::Check check_of(Assertions given) {
  return (given.modes & Assertions::kNoCheck) != 0 ? rma::Check::kNo : rma::Check::kYes;
}

// For the calls that open an access epoch.
rma::Check sole_check_of(Assertions given) {
  allow_only(given, Assertions::kNoCheck, "MPI_MODE_NOCHECK");
  return check_of(given);
}

std::vector<int> ranks_in(const rma::Window& engine, GroupHandle group) {
  std::vector<int> ranks;
  for (const Peer member : group_of(group, "group")->members()) {
    const std::optional<int> rank = engine.group()->rank_of(member);
    if (!rank) {
      reject(ErrorClass::kGroup, "group holds ", process().lane().peers().name(member),
             ", which is not in win");
    }
    ranks.push_back(*rank);
  }
  return ranks;
}

// Runs a call that completes this rank's accesses, which include those of its kernels. Their failure comes
// last, so that the call still ends its epoch and meets the other ranks.
template <class Call>
[[gnu::always_inline]] inline void run_completion(const Window& target, Call call) {
  const Status of_kernels = target.kernels != nullptr ? complete_kernel_calls(target) : Status();
  check(call(*target.engine));
  check(of_kernels);
}

// MPI_PROC_NULL has nothing to do.
[[gnu::always_inline]] inline void run_for_rank(Status (rma::Window::*call)(int), Integer rank,
                                                WinHandle win) {
  const Window& target = window(win);
  if (const std::optional<int> member = target.checked_rank(rank, "rank")) {
    run_completion(target, [&](rma::Window& engine) { return (engine.*call)(*member); });
  }
}

}  // namespace

void win_fence(Assertions assertion, WinHandle win) {
  const Window& target = window(win);
  allow_only(assertion,
             Assertions::kNoStore | Assertions::kNoPut | Assertions::kNoPrecede | Assertions::kNoSucceed,
             "MPI_MODE_NOSTORE, MPI_MODE_NOPUT, MPI_MODE_NOPRECEDE and MPI_MODE_NOSUCCEED");
  const bool opens_epoch = (assertion.modes & Assertions::kNoSucceed) == 0;
  run_completion(target, [&](rma::Window& engine) { return engine.fence(opens_epoch); });
}

void win_post(GroupHandle group, Assertions assertion, WinHandle win) {
  rma::Window& engine = engine_of(win);
  allow_only(assertion, Assertions::kNoCheck | Assertions::kNoStore | Assertions::kNoPut,
             "MPI_MODE_NOCHECK, MPI_MODE_NOSTORE and MPI_MODE_NOPUT");
  check(engine.post(ranks_in(engine, group), check_of(assertion)));
}

void win_start(GroupHandle group, Assertions assertion, WinHandle win) {
  rma::Window& engine = engine_of(win);
  const rma::Check checks = sole_check_of(assertion);
  check(engine.start(ranks_in(engine, group), checks));
}

void win_complete(WinHandle win) {
  run_completion(window(win), [](rma::Window& engine) { return engine.complete(); });
}

void win_wait(WinHandle win) {
  check(engine_of(win).wait());
}

void win_test(WinHandle win, Integer& flag) {
  Result<bool> is_over = engine_of(win).test();
  check(is_over.status());
  flag = *is_over ? 1 : 0;
}

void win_lock(Integer lock_type, Integer rank, Assertions assertion, WinHandle win) {
  const Window& target = window(win);
  if (lock_type != symbol::kLockShared && lock_type != symbol::kLockExclusive) {
    reject_value(ErrorClass::kLocktype, "lock_type", lock_type,
                 "which is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE");
  }
  const auto mode = lock_type == symbol::kLockShared ? rma::LockMode::kShared : rma::LockMode::kExclusive;
  const rma::Check checks = sole_check_of(assertion);
  if (const std::optional<int> member = target.checked_rank(rank, "rank")) {
    check(target.engine->lock(*member, mode, checks));
  }
}

void win_unlock(Integer rank, WinHandle win) {
  run_for_rank(&rma::Window::unlock, rank, win);
}

void win_lock_all(Assertions assertion, WinHandle win) {
  rma::Window& engine = engine_of(win);
  check(engine.lock_all(sole_check_of(assertion)));
}

void win_unlock_all(WinHandle win) {
  run_completion(window(win), [](rma::Window& engine) { return engine.unlock_all(); });
}

void win_flush(Integer rank, WinHandle win) {
  run_for_rank(&rma::Window::flush, rank, win);
}

void win_flush_all(WinHandle win) {
  run_completion(window(win), [](rma::Window& engine) { return engine.flush_all(); });
}

void win_flush_local(Integer rank, WinHandle win) {
  run_for_rank(&rma::Window::flush_local, rank, win);
}

void win_flush_local_all(WinHandle win) {
  run_completion(window(win), [](rma::Window& engine) { return engine.flush_local_all(); });
}

void win_sync(WinHandle win) {
  engine_of(win).sync();
}

}  // namespace weft::mpi
