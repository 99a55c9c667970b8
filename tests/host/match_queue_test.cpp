#include "host/messaging/match_queue.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <random>

namespace weft {
namespace {

using Holds = MatchQueue::Holds;

Envelope random_envelope(std::mt19937& random, unsigned tags, bool with_wildcards) {
  const auto pick = [&](unsigned values) {
    return with_wildcards && random() % 8 == 0 ? -1 : static_cast<int>(random() % values);
  };
  return {ContextId{random() % 2}, pick(5), pick(tags)};
}

void compare_with_a_list(Holds holds, unsigned seed) {
  std::mt19937 random(seed);
  const unsigned tags = 1 + random() % 200;
  MatchQueue queue(holds);
  std::list<MatchEntry> entries;
  for (int step = 0; step < 6000; ++step) {
    const bool is_growing = step / 1000 % 2 == 0;
    if (random() % 4 < (is_growing ? 3U : 1U)) {
      entries.emplace_back().envelope = random_envelope(random, tags, holds == Holds::kReceives);
      queue.push_back(entries.back());
      continue;
    }
    const Envelope sought = random_envelope(random, tags, holds == Holds::kMessages);
    auto expected = std::find_if(entries.begin(), entries.end(), [&](const MatchEntry& entry) {
      return holds == Holds::kReceives ? entry.envelope.accepts(sought) : sought.accepts(entry.envelope);
    });
    ASSERT_EQ(queue.find(sought), expected == entries.end() ? nullptr : &*expected)
        << "seed " << seed << ", step " << step;
    if (expected == entries.end() && !entries.empty()) {
      expected = std::next(entries.begin(),
                           static_cast<std::ptrdiff_t>(random() % entries.size()));  // as if cancelled
    }
    if (expected != entries.end()) {
      expected->leave_queue();
      entries.erase(expected);
    }
    ASSERT_EQ(queue.empty(), entries.empty());
  }
}

TEST(MatchQueue, FindsWhatASearchOfAListFinds) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    compare_with_a_list(Holds::kReceives, seed);
    compare_with_a_list(Holds::kMessages, seed);
  }
}

// The steps for each search, when entries with the tags 0 to `length` - 1 are taken in the given order.
double steps_to_drain(Holds holds, int length, bool reversed) {
  MatchQueue queue(holds);
  std::vector<MatchEntry> entries(static_cast<std::size_t>(length));
  for (int tag = 0; MatchEntry & entry : entries) {
    entry.envelope = {ContextId{7}, 1, tag++};
    queue.push_back(entry);
  }
  for (int index = 0; index < length; ++index) {
    const int tag = reversed ? length - 1 - index : index;
    MatchEntry* found =
        queue.find({ContextId{7}, holds == Holds::kMessages && tag % 2 == 0 ? kAnySource : 1, tag});
    EXPECT_EQ(found, &entries[static_cast<std::size_t>(tag)]);
    entries[static_cast<std::size_t>(tag)].leave_queue();
  }
  return static_cast<double>(queue.search_steps()) / length;
}

TEST(MatchQueue, ASearchTakesFewStepsAtAnyLengthAndNoneInOrder) {
  for (const Holds holds : {Holds::kReceives, Holds::kMessages}) {
    EXPECT_EQ(steps_to_drain(holds, 1000, false), 0);
    for (const int length : {10, 1000, 100000}) {
      const double steps = steps_to_drain(holds, length, true);
      EXPECT_TRUE(steps > 1 && steps < 8) << steps << " steps with " << length << " entries";
    }
  }
}

// The steps for each message, when it has to get past `length` entries that stay. Every kind of wildcard is
// among the receives, and each message is first sought in vain, as by a probe.
double steps_past_standing_entries(Holds holds, int length) {
  const int messages = std::max(length, 1000);
  constexpr ContextId kContext{7};

  MatchQueue queue(holds);
  std::vector<MatchEntry> standing(static_cast<std::size_t>(length));
  for (int tag = 0; MatchEntry & entry : standing) {
    entry.envelope = {kContext, holds == Holds::kReceives && tag % 2 == 0 ? kAnySource : 1, tag};
    ++tag;
    queue.push_back(entry);
  }
  for (int index = 0; index < messages; ++index) {
    const Envelope sent{index % 4 == 3 ? ContextId{8} : kContext, 2, length + index};
    const Envelope wanted{sent.context, (index & 1) != 0 ? kAnySource : sent.source,
                          (index & 2) != 0 ? kAnyTag : sent.tag};
    const Envelope& sought = holds == Holds::kReceives ? sent : wanted;
    MatchEntry entry;
    entry.envelope = holds == Holds::kReceives ? wanted : sent;
    EXPECT_EQ(queue.find(sought), nullptr);
    queue.push_back(entry);
    EXPECT_EQ(queue.find({ContextId{9}, 0, 0}), nullptr);  // moves it to the index
    EXPECT_EQ(queue.find(sought), &entry);
    entry.leave_queue();
  }
  return static_cast<double>(queue.search_steps()) / (messages + length);
}

TEST(MatchQueue, AHundredThousandWaitingEntriesTakeUnderTwiceTheStepsOfTen) {
  for (const Holds holds : {Holds::kReceives, Holds::kMessages}) {
    // Ten entries leave the smallest index almost empty, so they meet fewer collisions.
    const double with_ten = steps_past_standing_entries(holds, 10);
    EXPECT_LT(with_ten, 5);
    EXPECT_LT(steps_past_standing_entries(holds, 100000), 2 * with_ten);
  }
}

}  // namespace
}  // namespace weft
