#include <algorithm>
#include <array>
#include <future>
#include <random>

#include "host/messaging/setup_collectives.h"
#include "tests/host/transport/suite.h"

namespace weft::test {
namespace {

constexpr int kSender = 0;
constexpr int kReceiver = 2;
constexpr int kSignalTag = 1000;

struct Letter {
  int source = 0;
  int tag = 0;
  std::string payload;
};

// What `source` sends in the random test. Every rank can work it out.
std::deque<Letter> letters_of(int source, std::uint64_t seed) {
  std::mt19937_64 random(hash_combine(seed, source));
  std::deque<Letter> letters;
  for (int index = 0; index < 80; ++index) {
    const std::size_t size = random() % 10 == 0 ? kLargeBytes : 8 + random() % 3000;
    letters.push_back({source, static_cast<int>(random() % 4), pattern(size, random())});
  }
  return letters;
}

// The reference. MPI leaves open which sender a wildcard picks, but a receive must get the first of that
// sender's messages that fits it and that no receive posted before it has taken.
class MatchingModel {
 public:
  MatchingModel(int size, std::uint64_t seed) : random_(seed) {
    for (int source = 0; source < size; ++source) {
      unreceived_.push_back(letters_of(source, seed));
    }
  }

  // A few receives that all get a message, whichever senders their wildcards pick.
  std::vector<Envelope> pick_receives() {
    std::vector<Envelope> receives;
    for (int attempt = 0; attempt < 8 || (receives.empty() && count({{}, kAnySource, kAnyTag}) != 0);
         ++attempt) {
      const Envelope wanted{{},
                            static_cast<int>(random_() % (unreceived_.size() + 1)) - 1,
                            static_cast<int>(random_() % 5) - 1};
      if (count(wanted) > receives.size()) {
        receives.push_back(wanted);
      }
    }
    return receives;
  }

  void check(const Envelope& wanted, const Arrival& arrival, std::string_view payload) {
    ASSERT_TRUE(wanted.accepts({{}, arrival.source, arrival.tag}));
    std::deque<Letter>& letters = unreceived_.at(arrival.source);
    const auto first = std::find_if(letters.begin(), letters.end(),
                                    [&](const Letter& letter) { return fits(wanted, letter); });
    ASSERT_TRUE(first != letters.end());
    EXPECT_EQ(arrival.tag, first->tag);
    EXPECT_TRUE(payload.substr(0, arrival.size_bytes) == first->payload);
    letters.erase(first);
  }

 private:
  static bool fits(const Envelope& wanted, const Letter& letter) {
    return (wanted.source == kAnySource || wanted.source == letter.source) &&
           (wanted.tag == kAnyTag || wanted.tag == letter.tag);
  }

  std::size_t count(const Envelope& wanted) const {
    std::size_t total = 0;
    for (const std::deque<Letter>& letters : unreceived_) {
      total += std::count_if(letters.begin(), letters.end(),
                             [&](const Letter& letter) { return fits(wanted, letter); });
    }
    return total;
  }

  std::mt19937_64 random_;
  std::vector<std::deque<Letter>> unreceived_;
};

void receive_at_random(Member& member) {
  MatchingModel model(member.size(), member.seed());
  for (std::vector<Envelope> wanted = model.pick_receives(); !wanted.empty();
       wanted = model.pick_receives()) {
    std::vector<std::string> buffers(wanted.size(), std::string(kLargeBytes, '?'));
    std::vector<ReceiveRequest> requests(wanted.size());
    for (std::size_t index = 0; index < wanted.size(); ++index) {
      member.messenger().receive(member.world(), wanted[index].source, wanted[index].tag,
                                 buffer_of(buffers[index]), requests[index]);
    }
    for (std::size_t index = 0; index < wanted.size(); ++index) {
      EXPECT_TRUE(succeeds(member.lane().wait(requests[index])));
      model.check(wanted[index], requests[index].arrival(), buffers[index]);
    }
    ASSERT_FALSE(testing::Test::HasFatalFailure());
  }
}

TEST_P(EveryTransport, RandomReceivesWithWildcardsMatchAsTheReferenceSays) {
  run(4, [](Member& member) {
    const std::deque<Letter> letters = letters_of(member.rank(), member.seed());
    std::vector<SendRequest> sends(letters.size());
    for (std::size_t index = 0; index < letters.size(); ++index) {
      member.messenger().send(member.world(), kReceiver, letters[index].tag,
                              buffer_of(letters[index].payload), sends[index],
                              index % 7 == 0 ? SendMode::kSynchronous : SendMode::kStandard);
    }
    if (member.rank() == kReceiver) {
      receive_at_random(member);
    }
    for (SendRequest& request : sends) {
      EXPECT_TRUE(succeeds(member.lane().wait(request)));
    }
    member.meet();
  });
}

TEST_P(EveryTransport, ChannelsDoNotSeeEachOthersMessages) {
  run(3, [](Member& member) {
    Channel other = member.world();
    other.context = derive(other.context, 1);
    std::string text = "other";
    if (member.rank() == kSender) {
      SendRequest request;
      member.messenger().send(other, kReceiver, 0, buffer_of(text), request);
      EXPECT_TRUE(succeeds(member.lane().wait(request)));
      EXPECT_TRUE(succeeds(send(member, kReceiver, 0, "world")));
    } else if (member.rank() == kReceiver) {
      EXPECT_TRUE(receives(member, kAnySource, kAnyTag, "world"));
      EXPECT_TRUE(member.messenger().probe(other, kSender, 0).has_value());
    }
  });
}

TEST_P(EveryTransport, LongMessageIsTruncatedAndItsSendSucceeds) {
  run(3, [](Member& member) {
    for (const std::size_t size : {std::size_t{100}, kLargeBytes}) {
      for (const std::size_t room : {std::size_t{0}, size - 1}) {
        if (member.rank() == kSender) {
          EXPECT_TRUE(succeeds(send(member, kReceiver, 0, pattern(size, room))));
        } else if (member.rank() == kReceiver) {
          const std::string buffer(size, '?');
          ReceiveRequest request;
          member.messenger().receive(member.world(), kSender, 0, buffer_of(buffer).slice(0, room), request);
          EXPECT_TRUE(fails_with(member.lane().wait(request), Code::kTruncated, concat(size, " bytes")));
          EXPECT_EQ(request.arrival().size_bytes, room);
          EXPECT_TRUE(buffer == pattern(size, room).substr(0, room) + std::string(size - room, '?'));
        }
      }
    }
  });
}

TEST_P(EveryTransport, SynchronousSendWaitsForItsReceiveWhichAProbeIsNot) {
  run(3, [](Member& member) {
    for (const std::string& payload : {std::string(), std::string("short")}) {
      if (member.rank() == kSender) {
        SendRequest request;
        member.messenger().send(member.world(), kReceiver, 0, buffer_of(payload), request,
                                SendMode::kSynchronous);
        EXPECT_TRUE(receives(member, kReceiver, kSignalTag, "probed"));
        EXPECT_FALSE(request.done());
        EXPECT_TRUE(succeeds(send(member, kReceiver, kSignalTag, "receive now")));
        EXPECT_TRUE(succeeds(member.lane().wait(request)));
      } else if (member.rank() == kReceiver) {
        EXPECT_TRUE(member.messenger().wait_for_message(member.world(), kSender, 0).ok());
        EXPECT_TRUE(succeeds(send(member, kSender, kSignalTag, "probed")));
        EXPECT_TRUE(receives(member, kSender, kSignalTag, "receive now"));
        EXPECT_TRUE(receives(member, kSender, 0, payload));
      }
    }
  });
}

TEST_P(EveryTransport, ProbeDescribesTheMessageThatTheNextReceiveGets) {
  run(3, [](Member& member) {
    int tag = 0;
    for (const std::size_t size : {std::size_t{0}, std::size_t{77}, kLargeBytes}) {
      ++tag;
      if (member.rank() == kSender) {
        EXPECT_TRUE(succeeds(send(member, kReceiver, tag, pattern(size, 1))));
      } else if (member.rank() == kReceiver) {
        Result<Arrival> arrival = member.messenger().wait_for_message(member.world(), kAnySource, kAnyTag);
        ASSERT_TRUE(succeeds(arrival.status()));
        EXPECT_EQ(arrival->source, kSender);
        EXPECT_EQ(arrival->tag, tag);
        EXPECT_EQ(arrival->size_bytes, size);
        EXPECT_FALSE(member.messenger().probe(member.world(), 1, kAnyTag).has_value());
        EXPECT_TRUE(receives(member, kAnySource, kAnyTag, pattern(size, 1)));
        EXPECT_FALSE(member.messenger().probe(member.world(), kSender, tag).has_value());
      }
    }
  });
}

TEST_P(EveryTransport, CancelTakesBackAReceiveUnlessItHasMatched) {
  run(3, [](Member& member) {
    const std::string buffer(kLargeBytes, '?');
    ReceiveRequest request;
    if (member.rank() == kReceiver) {
      member.messenger().receive(member.world(), kSender, 0, buffer_of(buffer), request);
      Messenger::cancel(request);
      EXPECT_TRUE(request.done() && request.cancelled());
    }
    member.meet();
    if (member.rank() == kSender) {
      EXPECT_TRUE(succeeds(send(member, kReceiver, 0, pattern(kLargeBytes, 1))));
    } else if (member.rank() == kReceiver) {
      EXPECT_TRUE(member.messenger().wait_for_message(member.world(), kSender, 0).ok());
      member.messenger().receive(member.world(), kSender, 0, buffer_of(buffer), request);
      Messenger::cancel(request);
      EXPECT_TRUE(succeeds(member.lane().wait(request)));
      EXPECT_FALSE(request.cancelled());
      EXPECT_TRUE(buffer == pattern(kLargeBytes, 1));
    }
  });
}

TEST_P(EveryTransport, SentFailureTakesTheMessagesPlaceInTheOrder) {
  run(3, [](Member& member) {
    if (member.rank() == kSender) {
      EXPECT_TRUE(succeeds(send(member, kReceiver, 0, "before")));
      member.messenger().send_failure(member.world(), kReceiver, 0, error(Code::kMismatch, "sizes differ"));
      member.messenger().send_failure(member.world(), kReceiver, 0,
                                      {Code::kSystem, std::string(100'000, 'x')});
      EXPECT_TRUE(succeeds(send(member, kReceiver, 0, "after")));
    } else if (member.rank() == kReceiver) {
      std::string none;
      EXPECT_TRUE(receives(member, kSender, 0, "before"));
      EXPECT_TRUE(fails_with(receive(member, kSender, 0, none), Code::kMismatch, "sizes differ"));
      EXPECT_TRUE(fails_with(receive(member, kAnySource, kAnyTag, none), Code::kSystem, "xxx"));
      EXPECT_TRUE(receives(member, kSender, 0, "after"));
    }
  });
}

TEST_P(EveryTransport, WaitAnyGivesTheRequestThatIsDone) {
  run(3, [](Member& member) {
    if (member.rank() != kReceiver) {
      EXPECT_TRUE(receives(member, kReceiver, kSignalTag, "your turn"));
      EXPECT_TRUE(succeeds(send(member, kReceiver, 0, "")));
      return;
    }
    std::array<ReceiveRequest, 2> requests;
    std::vector<Request*> pending;
    for (int source = 0; source < 2; ++source) {
      member.messenger().receive(member.world(), source, 0, {}, requests[source]);
      pending.push_back(&requests[source]);
    }
    for (int source = 1; source >= 0; --source) {
      EXPECT_TRUE(succeeds(send(member, source, kSignalTag, "your turn")));
      EXPECT_EQ(member.lane().wait_any(pending), static_cast<std::size_t>(source));
      EXPECT_TRUE(succeeds(requests[source].status()));
      pending.pop_back();
    }
  });
}

constexpr int kJobSize = 3;
using Cards = std::array<std::promise<std::string>, kJobSize>;
using SharedCards = std::array<std::shared_future<std::string>, kJobSize>;

Group introduce_all(Member& member, const SharedCards& cards) {
  std::vector<Peer> strangers;
  for (const std::shared_future<std::string>& encoded : cards) {
    Result<Card> card = Card::decode(encoded.get());
    EXPECT_TRUE(succeeds(card.status()));
    strangers.push_back(member.lane().introduce(*card));
  }
  return Group(strangers);
}

void talk_across_jobs(Member& member, const Group& everyone) {
  const Channel channel{&everyone, everyone.rank_of(PeerTable::self()).value(), ContextId{42}};
  Result<std::vector<int>> ranks = setup_allgather(member.messenger(), channel, 0, channel.rank);
  ASSERT_TRUE(succeeds(ranks.status()));
  EXPECT_EQ(*ranks, (std::vector<int>{0, 1, 2, 3, 4, 5}));

  for (int distance = 1; distance < channel.size(); ++distance) {
    const int behind = (channel.rank + channel.size() - distance) % channel.size();
    const std::string outgoing = pattern(kLargeBytes, channel.rank);
    const std::string incoming(kLargeBytes, '?');
    SendRequest sent;
    ReceiveRequest received;
    member.messenger().send(channel, (channel.rank + distance) % channel.size(), 1, buffer_of(outgoing),
                            sent);
    member.messenger().receive(channel, behind, 1, buffer_of(incoming), received);
    EXPECT_TRUE(succeeds(member.lane().wait(sent)));
    EXPECT_TRUE(succeeds(member.lane().wait(received)));
    EXPECT_TRUE(incoming == pattern(kLargeBytes, behind));
  }
}

TEST_P(EveryTransport, TwoJobsBecomeOneGroupByExchangingCards) {
  std::array<Cards, 2> cards;
  std::array<SharedCards, 2> published;
  for (int index = 0; index < 2 * kJobSize; ++index) {
    published[index % 2][index / 2] = cards[index % 2][index / 2].get_future();
  }
  const auto run_job = [&](int job) {
    run(kJobSize, [&](Member& member) {
      cards[job][member.rank()].set_value(member.lane().card().encode());
      const Group strangers = introduce_all(member, published[1 - job]);
      talk_across_jobs(
          member, job == 0 ? member.group().merged_with(strangers) : strangers.merged_with(member.group()));
    });
  };
  const std::future<void> second = std::async(std::launch::async, run_job, 1);
  run_job(0);
}

}  // namespace
}  // namespace weft::test
