// The communicator under both ML front doors, with threads for ranks, so that the sanitizers see it.

#include <gmock/gmock.h>

#include <future>
#include <latch>
#include <map>
#include <mutex>
#include <numeric>
#include <thread>

#include "ml/group/communicator.h"

namespace weft::ml {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr Timeout kPatience = 60s;

class MapStore final : public Store {
 public:
  Status set(const std::string& key, const std::string& value) override {
    const std::lock_guard<std::mutex> held(mutex_);
    values_[key] = value;
    return {};
  }
  Result<std::optional<std::string>> find(const std::string& key) override {
    const std::lock_guard<std::mutex> held(mutex_);
    return values_.contains(key) ? std::optional(values_[key]) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> values_;
};

void in_threads(int size, const std::function<void(int rank)>& run) {
  std::vector<std::jthread> threads;
  threads.reserve(size);
  for (int rank = 0; rank < size; ++rank) {
    threads.emplace_back(run, rank);
  }
}

void in_group(int size, const std::function<void(Communicator& group, int rank)>& run) {
  MapStore store;
  std::vector<int> names(size);
  std::iota(names.begin(), names.end(), 0);
  in_threads(size, [&](int rank) {
    auto opened = Communicator::open(*meet_in(store, rank, names, kPatience), {rank, names, kPatience});
    ASSERT_TRUE(opened.ok()) << opened.status().message();
    run(**opened, rank);
  });
}

Call sum_of(std::vector<int>& numbers) {
  const Memory memory = std::as_writable_bytes(std::span(numbers));
  return {Call::Kind::kAllreduce, concat("sum of ", numbers.size()), memory, memory, 0,
          {{ElementType::kInt32}}};
}

struct Outcome {
  OnDone receiver() const {
    return [shared = promise](const Status& status, int /*sender*/) {
      shared->set_value(std::string(status.message()));
    };
  }
  std::string message() const { return promise->get_future().get(); }

  std::shared_ptr<std::promise<std::string>> promise = std::make_shared<std::promise<std::string>>();
};

TEST(Rendezvous, TakesNothingThatAnEarlierMeetingHasLeft) {
  MapStore store;
  const std::vector names{4, 5, 6};
  char turn = 'a';
  for (const int absent : {-1, 0, -1, 2, -1}) {
    in_threads(3, [&](int rank) {
      if (rank == absent) {
        return;
      }
      std::this_thread::sleep_for(rank == 0 ? 5ms : 0ms);  // so the others first see the old round
      auto all = meet_in(store, rank, names, absent < 0 ? kPatience : 500ms)->all_gather(concat(turn, rank));
      if (absent >= 0) {
        EXPECT_THAT(all.status().message(), HasSubstr(concat(names[absent], " did not come")));
        return;
      }
      ASSERT_TRUE(all.ok());
      EXPECT_THAT(*all, testing::ElementsAre(concat(turn, 0), concat(turn, 1), concat(turn, 2)));
    });
    ++turn;
  }
}

TEST(Communicator, RunsCollectivesInOrderOnWhicheverThread) {
  in_group(3, [](Communicator& group, int rank) {
    std::vector<std::vector<int>> data;
    std::vector<Outcome> outcomes(40);
    for (int index = 0; index < 40; ++index) {
      const Call call = sum_of(data.emplace_back(1 + index * index * 20, index));
      if ((index + rank) % 5 == 0) {
        outcomes[index].receiver()(group.run({&call, 1}, kPatience), 0);
      } else if (auto ticket = group.start({call}, kPatience, outcomes[index].receiver());
                 index % 3 == rank) {
        EXPECT_TRUE(group.attend(*ticket, kPatience).ok());
      }
    }
    EXPECT_TRUE(group.close().ok());
    for (int index = 0; index < 40; ++index) {
      EXPECT_EQ(outcomes[index].message(), "");
      EXPECT_EQ(data[index], std::vector(data[index].size(), 3 * index));
    }
  });
}

TEST(Communicator, AnAbortEndsEveryKindOfCallWithNoHelp) {
  for (int turn = 0; turn < 10; ++turn) {
    std::latch aborted(1);
    in_group(2, [&](Communicator& group, int rank) {
      std::vector<int> numbers(100'000);
      const Call call = sum_of(numbers);
      if (rank == 1) {
        aborted.wait();
        EXPECT_THAT(group.run({&call, 1}, kPatience).message(), HasSubstr("rank 0 has aborted the group"));
        return;
      }
      const std::array<Outcome, 3> outcomes;
      EXPECT_TRUE(group.start({call}, kPatience, outcomes[0].receiver()).ok());
      EXPECT_TRUE(group.start({.is_send = true, .rank = 1, .data = call.input}, outcomes[1].receiver()).ok());
      auto receiving =
          group.start({.rank = Transfer::kFromAnyRank, .data = call.input}, outcomes[2].receiver());
      const std::jthread aborter([&] {
        std::this_thread::sleep_for(turn * 300us);
        group.abort();
      });
      EXPECT_TRUE(group.attend(*receiving, kPatience).ok());
      EXPECT_THAT(group.run({&call, 1}, kPatience).message(), HasSubstr("this rank has aborted the group"));
      for (const Outcome& outcome : outcomes) {
        EXPECT_THAT(outcome.message(), HasSubstr("this rank has aborted the group"));
      }
      aborted.count_down();  // any earlier, and the other rank could still help the collective to its end
    });
  }
}

TEST(Communicator, ATimeoutReachesAllRanksWithTheSameCause) {
  std::latch timed_out(1);
  in_group(3, [&](Communicator& group, int rank) {
    const Call barrier{.description = "a barrier"};
    if (rank == 2) {
      timed_out.wait();
    }
    const Status outcome = group.run({&barrier, 1}, rank == 0 ? 50ms : kPatience);
    EXPECT_THAT(std::string(outcome.message()),
                testing::ContainsRegex("rank 0 timed out after 50 ms in a barrier: .*2"));
    if (rank == 0) {
      timed_out.count_down();
    }
  });
}

}  // namespace
}  // namespace weft::ml
