#include <gtest/gtest.h>

#include <array>
#include <fstream>

#include "host/base/text.h"
#include "tests/model/queues.h"

namespace weft::model {
namespace {

using Outcomes = std::set<std::string>;

constexpr std::memory_order kRelaxed = std::memory_order_relaxed;
constexpr std::memory_order kAcquire = std::memory_order_acquire;
constexpr std::memory_order kRelease = std::memory_order_release;

struct Shared {
  Atomic<int> x;
  Atomic<int> y;
  int plain;
};

// A classic test of a memory model. Each thread gives what it saw, and an outcome is those texts in a row.
class Litmus final : public Program {
 public:
  using Thread = std::function<std::string(Shared&)>;

  Litmus(std::byte* memory, const std::vector<Thread>& threads)
      : shared_(*reinterpret_cast<Shared*>(memory)), threads_(threads) {}

  void run_thread(int thread) override { seen_[thread] = threads_[thread](shared_); }
  void conclude() override { reach(seen_[0] + seen_[1]); }

 private:
  Shared& shared_;
  const std::vector<Thread>& threads_;
  std::array<std::string, 2> seen_;
};

Verdict litmus(const Litmus::Thread& first, const Litmus::Thread& second) {
  const std::vector threads = {first, second};
  return explore({.memory_bytes = sizeof(Shared),
                  .make = [&](std::byte* memory) { return std::make_unique<Litmus>(memory, threads); }});
}

Litmus::Thread stores_x_then(Atomic<int> Shared::*second, std::memory_order order) {
  return [=](Shared& shared) {
    shared.x.store(1, kRelaxed);
    (shared.*second).store(2, order);
    return "";
  };
}

Litmus::Thread loads_then_x(Atomic<int> Shared::*first, std::memory_order order) {
  return [=](Shared& shared) {
    const int seen = (shared.*first).load(order);
    return concat(seen, shared.x.load(kRelaxed));
  };
}

TEST(Checker, AFlagCarriesEarlierStoresOnlyFromAReleaseToAnAcquire) {
  const auto pass = [](std::memory_order store, std::memory_order load) {
    return litmus(stores_x_then(&Shared::y, store), loads_then_x(&Shared::y, load)).reached;
  };
  EXPECT_EQ(pass(kRelease, kAcquire), (Outcomes{"00", "01", "21"}));
  EXPECT_EQ(pass(kRelaxed, kAcquire), (Outcomes{"00", "01", "20", "21"}));
  EXPECT_EQ(pass(kRelease, kRelaxed), (Outcomes{"00", "01", "20", "21"}));
}

TEST(Checker, LoadsOfOneAtomicNeverGoBack) {
  EXPECT_EQ(litmus(stores_x_then(&Shared::x, kRelaxed), loads_then_x(&Shared::x, kRelaxed)).reached,
            (Outcomes{"00", "01", "02", "11", "12", "22"}));
}

TEST(Checker, BothThreadsCanMissEachOthersStore) {
  const auto store_and_load = [](Atomic<int> Shared::*own, Atomic<int> Shared::*other) {
    return [=](Shared& shared) {
      (shared.*own).store(1, kRelease);
      return concat((shared.*other).load(kAcquire));
    };
  };
  EXPECT_EQ(litmus(store_and_load(&Shared::x, &Shared::y), store_and_load(&Shared::y, &Shared::x)).reached,
            (Outcomes{"00", "01", "10", "11"}));
}

TEST(Checker, StoresOfTwoThreadsComeInEitherOrder) {
  const auto store_and_load = [](int value) {
    return [=](Shared& shared) {
      shared.x.store(value, kRelaxed);
      return concat(shared.x.load(kRelaxed));
    };
  };
  EXPECT_EQ(litmus(store_and_load(1), store_and_load(2)).reached, (Outcomes{"11", "12", "22"}));
}

TEST(Checker, APlainWriteAfterTheReleaseRacesWithTheReader) {
  for (const bool writes_late : {false, true}) {
    const auto write = [=](Shared& shared) {
      shared.plain = 1;
      shared.x.store(1, kRelease);
      shared.plain += writes_late ? 1 : 0;
      return "";
    };
    const auto read = [](Shared& shared) {
      if (shared.x.load(kAcquire) == 1) {
        note_read(bytes_of(shared.plain));
      }
      return "";
    };
    EXPECT_EQ(litmus(write, read).failure.starts_with("data race"), writes_late);
  }
}

Verdict expect_correct(const Scenario& scenario, const Outcomes& reached) {
  Verdict verdict = explore(scenario);
  EXPECT_TRUE(verdict.failure.empty()) << verdict.failure;
  EXPECT_EQ(verdict.reached, reached);
  std::cout << verdict.executions << " executions\n";
  return verdict;
}

// Gives the number of them that are in the source, and not in the lock.
int expect_each_ordering_is_needed(const Scenario& scenario, const std::set<Site>& sites) {
  int in_source = 0;
  for (const Site& site : sites) {
    EXPECT_NE(explore(scenario, site).failure, "") << site.file << ':' << site.line << " can be relaxed";
    in_source += site.line == 0 ? 0 : 1;
  }
  return in_source;
}

int count_orderings_in(const std::string& path) {
  std::ifstream source(concat(WEFT_SOURCE_DIR, '/', path));
  int count = 0;
  for (std::string word; source >> word;) {
    const bool is_order = word.find("memory_order_") != std::string::npos;
    count += is_order && word.find("relaxed") == std::string::npos ? 1 : 0;
  }
  return count;
}

TEST(Queues, KeepMessagesWholeAndInOrderAndNeedEachReleaseAndAcquire) {
  const Verdict ring = expect_correct(
      ring_scenario(), {"all messages pass while both run", "the reader learns of a blocked writer"});
  expect_each_ordering_is_needed(ring_scenario(), ring.ordering_sites);

  std::set<Site> seen = ring.ordering_sites;
  int in_source = static_cast<int>(seen.size());
  const auto check_further = [&](const Scenario& scenario, const Outcomes& reached) {
    std::set<Site> sites = expect_correct(scenario, reached).ordering_sites;
    std::erase_if(sites, [&](const Site& site) { return !seen.insert(site).second; });
    in_source += expect_each_ordering_is_needed(scenario, sites);
  };
  check_further(series_scenario(), {"all messages pass while both run"});
  check_further(inbox_scenario(2, false), {"all messages pass while all run"});

  // No delivery rests on those of the interim stamps. ThreadSanitizer checks them, in the ring's own test.
  constexpr int kInterimOrderings = 2;
  EXPECT_EQ(in_source + kInterimOrderings, count_orderings_in("host/shm/ring_writer.h") +
                                               count_orderings_in("host/shm/ring_reader.h") +
                                               count_orderings_in("host/shm/mailbox.cpp"));
}

TEST(Queues, TheInboxOutlivesWritersThatDieAtAnyStep) {
  expect_correct(inbox_scenario(2, true), {"all messages pass while all run", "a writer dies after its stamp",
                                           "a writer dies before its stamp"});
}

}  // namespace
}  // namespace weft::model
