#include "host/messaging/match_queue.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <list>
#include <random>

namespace weft {
namespace {

constexpr ContextId kContext{7};

// The two queues behind one interface. `take` gives the oldest entry that matches, which has then left.
struct Receives {
  using Entry = PostedQueue::Entry;
  static constexpr bool kHoldsWildcards = true;

  Entry* take(const Envelope& sent) { return queue.take(sent); }

  PostedQueue queue;
};

struct Messages {
  using Entry = UnexpectedQueue::Entry;
  static constexpr bool kHoldsWildcards = false;

  Entry* take(const Envelope& wanted) {
    Entry* found = queue.find(wanted);
    if (found != nullptr) {
      found->leave_queue();
    }
    return found;
  }

  UnexpectedQueue queue;
};

Envelope random_envelope(std::mt19937& random, unsigned tags, bool with_wildcards) {
  const auto pick = [&](unsigned values) {
    return with_wildcards && random() % 8 == 0 ? -1 : static_cast<int>(random() % values);
  };
  return {ContextId{random() % 2}, pick(5), pick(tags)};
}

template <class Side>
void compare_with_a_list(unsigned seed) {
  std::mt19937 random(seed);
  const unsigned tags = 1 + random() % 200;
  Side side;
  std::list<typename Side::Entry> entries;
  for (int step = 0; step < 6000; ++step) {
    const bool is_growing = step / 1000 % 2 == 0;
    const bool has_wildcards = step / 700 % 2 == 0;
    if (random() % 4 < (is_growing ? 3U : 1U)) {
      side.queue.push_back(entries.emplace_back(),
                           random_envelope(random, tags, has_wildcards && Side::kHoldsWildcards));
      continue;
    }
    const Envelope sought = random_envelope(random, tags, has_wildcards && !Side::kHoldsWildcards);
    auto expected = std::find_if(entries.begin(), entries.end(), [&](const typename Side::Entry& entry) {
      return Side::kHoldsWildcards ? entry.envelope.accepts(sought) : sought.accepts(entry.envelope);
    });
    ASSERT_EQ(side.take(sought), expected == entries.end() ? nullptr : &*expected)
        << "seed " << seed << ", step " << step;
    if (expected == entries.end() && !entries.empty()) {
      expected = std::next(entries.begin(), static_cast<std::ptrdiff_t>(random() % entries.size()));
      expected->leave_queue();  // as if cancelled
    }
    if (expected != entries.end()) {
      entries.erase(expected);
    }
  }
  std::size_t left = 0;
  side.queue.for_each([&](const typename Side::Entry& /*entry*/) { ++left; });
  EXPECT_EQ(left, entries.size());
}

TEST(MatchQueue, FindsWhatASearchOfAListFinds) {
  for (unsigned seed = 0; seed < 8; ++seed) {
    compare_with_a_list<Receives>(seed);
    compare_with_a_list<Messages>(seed);
  }
}

// The steps for each search, when entries that differ in their tags or their sources are taken in the given
// order.
template <class Side>
double steps_to_drain(int length, bool differ_in_tags, bool reversed) {
  const auto envelope_of = [&](int index) {
    return differ_in_tags ? Envelope{kContext, 1, index} : Envelope{kContext, index, 1};
  };
  Side side;
  std::vector<typename Side::Entry> entries(static_cast<std::size_t>(length));
  for (int index = 0; auto& entry : entries) {
    side.queue.push_back(entry, envelope_of(index++));
  }
  for (int turn = 0; turn < length; ++turn) {
    const int index = reversed ? length - 1 - turn : turn;
    Envelope sought = envelope_of(index);
    if (!Side::kHoldsWildcards && index % 2 == 0) {
      (differ_in_tags ? sought.source : sought.tag) = -1;
    }
    EXPECT_EQ(side.take(sought), &entries[static_cast<std::size_t>(index)]);
  }
  return static_cast<double>(side.queue.search_steps()) / length;
}

template <class Side>
void expect_few_steps_to_drain(bool differ_in_tags) {
  EXPECT_EQ(steps_to_drain<Side>(1000, differ_in_tags, false), 0);
  for (const int length : {10, 1000, 100000}) {
    EXPECT_LT(steps_to_drain<Side>(length, differ_in_tags, true), 1) << length << " entries";
  }
}

TEST(MatchQueue, ASearchPassesFewEntriesAtAnyLengthAndNoneInOrder) {
  for (const bool differ_in_tags : {true, false}) {
    expect_few_steps_to_drain<Receives>(differ_in_tags);
    expect_few_steps_to_drain<Messages>(differ_in_tags);
  }
}

// The steps for each message, when it has to get past `length` entries that stay. Every kind of wildcard is
// among the receives, and each message is first sought in vain, as by a probe.
template <class Side>
double steps_past_standing_entries(int length) {
  const int messages = std::max(length, 1000);

  Side side;
  std::vector<typename Side::Entry> standing(static_cast<std::size_t>(length));
  for (int tag = 0; auto& entry : standing) {
    side.queue.push_back(entry, {kContext, Side::kHoldsWildcards && tag % 2 == 0 ? kAnySource : 1, tag});
    ++tag;
  }
  for (int index = 0; index < messages; ++index) {
    const Envelope sent{index % 4 == 3 ? ContextId{8} : kContext, 2, length + index};
    const Envelope wanted{sent.context, (index & 1) != 0 ? kAnySource : sent.source,
                          (index & 2) != 0 ? kAnyTag : sent.tag};
    const Envelope& sought = Side::kHoldsWildcards ? sent : wanted;
    typename Side::Entry entry;
    EXPECT_EQ(side.take(sought), nullptr);
    side.queue.push_back(entry, Side::kHoldsWildcards ? wanted : sent);
    EXPECT_EQ(side.take(sought), &entry);
  }
  return static_cast<double>(side.queue.search_steps()) / messages;
}

TEST(MatchQueue, AHundredThousandWaitingEntriesCostAMessageFewSteps) {
  for (const int length : {10, 100000}) {
    EXPECT_LT(steps_past_standing_entries<Receives>(length), 3) << length;
    EXPECT_LT(steps_past_standing_entries<Messages>(length), 3) << length;
  }
}

}  // namespace
}  // namespace weft
