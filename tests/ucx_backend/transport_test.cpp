// What only the UCX transport has to get right. tests/host/transport checks the contract that all share.

#include <gmock/gmock.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <thread>

#include "host/base/descriptor.h"
#include "host/layout/builders.h"
#include "tests/support/pattern.h"
#include "tests/ucx_backend/allocation_count.h"
#include "tests/ucx_backend/party.h"

namespace weft::test {
namespace {

using testing::HasSubstr;
using Kind = Party::Event::Kind;

// A view of all of `memory`, or of three bytes in every five.
View view_in(const std::string& memory, bool has_gaps) {
  static const LayoutPtr kGapped = *resized_layout(**bytes_layout(3), 0, 5);
  return has_gaps ? view_of(memory.data(), *kGapped, memory.size() / 5) : View(buffer_of(memory));
}

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
}

TEST(UcxTransport, AddressFitsTheSmallestMessage) {
  EXPECT_LT(Party(0).address().size(), kMinPayloadLimitBytes / 2);
}

TEST(UcxTransport, EmptyAddressIsRefused) {
  EXPECT_EQ(Party(0)->connect(Peer{1}, ProcessId{1}, "").code(), Code::kInvalidArgument);
}

TEST(UcxTransport, APeerIsRefusedIfEitherSendsLongerSegmentsThanTheOtherTakes) {
  const auto party_with = [](const char* variable, std::uint32_t number) {
    setenv(variable, "64k", 1);
    auto party = std::make_unique<Party>(number);
    unsetenv(variable);
    return party;
  };
  Party plain(0);
  const auto takes_less = party_with("UCX_TCP_RX_SEG_SIZE", 1);
  const auto sends_less = party_with("UCX_TCP_TX_SEG_SIZE", 2);
  EXPECT_THAT(
      plain->connect(Peer{1}, ProcessId{1}, takes_less->address()).message(),
      testing::StartsWith("this process sends TCP segments of 323584 bytes, but the other takes only 65536"));
  EXPECT_THAT((*takes_less)->connect(Peer{0}, ProcessId{0}, plain.address()).message(),
              testing::StartsWith("that process sends"));

  const std::string payload = pattern(kMaxEagerLimitBytes, 1);
  plain.connect(*sends_less);
  ASSERT_TRUE(plain.try_send(sends_less->slot(), {}, payload));
  poll_until({&plain, sends_less.get()}, [&] { return sends_less->message_count == 1; });
  EXPECT_TRUE(sends_less->events.back().payload == payload);
}

TEST(UcxTransport, SendsAreRefusedWhileThePeerDoesNotPollAndOthersGoOn) {
  Pair pair;
  const std::string payload = pattern(pair.origin->max_payload_bytes(), 1);
  ASSERT_TRUE(pair.origin.try_send(pair.target.slot(), "0", payload));
  pair.poll_until([&] { return pair.target.message_count == 1; });
  std::size_t sent = 1;
  while (pair.origin.try_send(pair.target.slot(), concat(sent), payload)) {
    ASSERT_LT(++sent * payload.size(), 256 * kMiB);
    pair.origin.poll();
  }

  Party other(2);
  pair.origin.connect(other);
  ASSERT_TRUE(pair.origin.try_send(other.slot(), "meanwhile"));
  poll_until({&pair.origin, &other}, [&] { return other.message_count == 1; });

  pair.poll_until([&] { return pair.target.message_count == sent; });
  for (std::size_t index = 0; index < sent; ++index) {
    ASSERT_EQ(pair.target.events[index].header, concat(index));
    ASSERT_TRUE(pair.target.events[index].payload == payload);
  }
}

TEST(UcxTransport, SendsToSelfAreBoundedAndWaitForPoll) {
  Party party(0);
  party.connect(party);
  std::size_t sent = 0;
  while (party.try_send(party.slot(), "note")) {
    ASSERT_LT(++sent, 10000U);
  }
  EXPECT_EQ(party.message_count, 0U);
  poll_until({&party}, [&] { return party.message_count == sent; });
}

TEST(UcxTransport, WarmSendsAllocateNothing) {
  Pair pair;
  pair.target.recording = false;
  const std::string payload = pattern(pair.origin->max_payload_bytes(), 1);
  const auto send_one_by_one = [&] {
    for (int round = 0; round < 200; ++round) {
      const std::size_t before = pair.target.message_count;
      ASSERT_TRUE(pair.origin.try_send(pair.target.slot(), "header", payload));
      pair.poll_until([&] { return pair.target.message_count > before; });
    }
  };
  send_one_by_one();
  const std::size_t warm = allocation_count();
  send_one_by_one();
  EXPECT_EQ(allocation_count(), warm);
}

class UcxOverTcp : public testing::Test {
 protected:
  void SetUp() override {
    if (pair.origin->max_eager_bytes(pair.target.slot()) == pair.origin->max_payload_bytes()) {
      GTEST_SKIP() << "this UCX does not tell that it uses TCP";
    }
    pair.settle();
  }

  Pair pair;
};

// A copy would need a larger buffer than any so far.
TEST_F(UcxOverTcp, TheLongestEagerMessageIsSentWithNoCopy) {
  const std::string payload = pattern(kMaxEagerLimitBytes, 1);
  const std::size_t before = allocation_count();
  ASSERT_TRUE(pair.origin.try_send(pair.target.slot(), "header", payload));
  EXPECT_EQ(allocation_count(), before);
  pair.poll_until(
      [&] { return !pair.target.events.empty() && pair.target.events.back().header == "header"; });
  EXPECT_TRUE(pair.target.events.back().payload == payload);
}

TEST_F(UcxOverTcp, AnOfferThatIsTakenAtOnceIsFetchedAndNotDeliveredAgain) {
  const std::string payload = pattern(kMiB, 1);
  std::string destination(payload.size(), '?');
  Completion sent;
  Completion received;
  pair.target.events.clear();
  pair.target.takes_offer = [&](Peer source, const Offer& offer) {
    pair.target->accept(source, offer, Buffer::host(bytes_of_text(destination)), received);
    return true;
  };
  ASSERT_TRUE(pair.origin->try_offer(pair.target.slot(), 0, {}, Buffer::host(bytes_of_text(payload)), sent));
  ASSERT_TRUE(pair.origin.try_send(pair.target.slot(), "next"));
  pair.finish(received);
  pair.finish(sent);
  EXPECT_TRUE(destination == payload);
  ASSERT_EQ(pair.target.events.size(), 1U);
  EXPECT_EQ(pair.target.events[0].header, "next");
}

TEST(UcxTransport, PartsOfAnySizeArriveAlignedAndWhole) {
  Pair pair;
  for (std::size_t index = 0; index < 100; ++index) {
    pair.poll_until([&] {
      return pair.origin.try_send(pair.target.slot(), pattern(index % 10, 1), pattern(index / 10, 2));
    });
  }
  pair.poll_until([&] { return pair.target.events.size() == 100; });
  for (std::size_t index = 0; index < 100; ++index) {
    EXPECT_EQ(pair.target.events[index].header, pattern(index % 10, 1));
    EXPECT_EQ(pair.target.events[index].payload, pattern(index / 10, 2));
  }
}

TEST(UcxTransport, FloodStaysInTheNetworkUntilItIsDelivered) {
  Pair pair;
  pair.settle();
  pair.target.recording = false;
  const std::string payload = pattern(1000, 1);
  std::size_t sent = pair.target.message_count;
  for (; pair.origin.try_send(pair.target.slot(), {}, payload); ++sent) {
    pair.origin.poll();
  }
  const std::size_t before = allocation_count();
  std::size_t most_in_a_poll = 0;
  std::size_t seen = pair.target.message_count;
  pair.poll_until([&] {
    most_in_a_poll = std::max(most_in_a_poll, pair.target.message_count - seen);
    seen = pair.target.message_count;
    return seen == sent;
  });
  EXPECT_LE(most_in_a_poll * payload.size(), 640 * kKiB);  // two segments
  EXPECT_LT(allocation_count() - before, 32U);             // buffers that double
}

TEST(UcxTransport, ViewsOfAnyShapeAreMovedAndTheirGapsLeftAlone) {
  Pair pair;
  for (const std::size_t size : {6, 9000, 3'000'003}) {
    for (const auto& [source_has_gaps, destination_has_gaps] :
         {std::pair{true, false}, std::pair{false, true}, std::pair{true, true}}) {
      SCOPED_TRACE(concat(size, " bytes, gaps ", int{source_has_gaps}, int{destination_has_gaps}));
      const auto place = [](std::size_t index, bool has_gaps) {
        return has_gaps ? index / 3 * 5 + index % 3 : index;
      };
      const std::string source = pattern(place(size, source_has_gaps), size);
      const std::string destination(place(size, destination_has_gaps), '?');
      std::string expected = destination;
      for (std::size_t index = 0; index < size; ++index) {
        expected[place(index, destination_has_gaps)] = source[place(index, source_has_gaps)];
      }
      Completion sent;
      Completion received;
      pair.target->accept(pair.origin.slot(), pair.offer(view_in(source, source_has_gaps), sent),
                          view_in(destination, destination_has_gaps), received);
      pair.poll_until([&] { return sent.done() && received.done(); });
      EXPECT_TRUE(sent.status().ok() && received.status().ok());
      EXPECT_TRUE(destination == expected);
    }
  }
}

TEST(UcxTransport, DeclinedOffersLeaveNothingBehind) {
  Pair pair;
  const auto decline_many = [&] {
    for (int round = 0; round < 300; ++round) {
      // Memory that nobody may read.
      View payload = view_in(std::string(round % 3 == 0 ? 0 : 10, '?'), round % 3 == 2);
      payload.origin = nullptr;
      Completion sent;
      pair.target->decline(pair.origin.slot(), pair.offer(payload, sent));
      pair.poll_until([&] { return sent.done(); });
      ASSERT_EQ(sent.status().code(), Code::kPeerFinalized);
      pair.target.events.clear();
    }
    pair.settle();
    pair.settle();
  };
  decline_many();
  const std::ptrdiff_t warm = live_allocation_count();
  decline_many();
  EXPECT_LT(live_allocation_count() - warm, 8);
  EXPECT_FALSE(pair.origin.saw_loss());
}

TEST(UcxTransport, RedirectedOfferComesBackUnreadAndAheadOfLaterMessages) {
  Pair pair;
  for (const std::size_t size : {0, 10, 100'000}) {
    View payload = view_in(std::string(size, '?'), size == 10);
    payload.origin = nullptr;
    Completion sent;
    ASSERT_TRUE(pair.target->redirect(pair.origin.slot(), pair.offer(payload, sent), ~size));
    ASSERT_TRUE(pair.target.try_send(pair.origin.slot(), "later"));
    pair.poll_until([&] { return pair.origin.events.size() == 2; });
    const Party::Event event = pair.origin.events.front();
    EXPECT_EQ(std::tie(event.kind, event.token, event.returned.size, event.returned.layout, event.sent),
              std::tuple(Kind::kRedirection, ~size, payload.size, payload.layout, &sent));
    pair.origin.events.clear();
    pair.poll_until([&] { return pair.origin->flush() && pair.target->flush(); });
    EXPECT_FALSE(sent.done());
  }
}

TEST(UcxTransport, OfferOfAnySizeWaitsForItsAnswer) {
  Pair pair;
  for (const std::size_t size : {0, 1, 8, 1000, 100'000, 3'000'001}) {
    SCOPED_TRACE(size);
    const std::string payload = pattern(size, size);
    Completion sent;
    pair.offer(buffer_of(payload), sent);
    const Party::Event event = pair.target.events.back();
    ASSERT_EQ(event.kind, Kind::kOffer);
    ASSERT_EQ(event.offer.size_bytes, size);
    const std::size_t before = pair.origin.message_count;
    ASSERT_TRUE(pair.target.try_send(pair.origin.slot(), "seen"));
    pair.poll_until([&] { return pair.origin.message_count > before; });
    EXPECT_FALSE(sent.done());
    EXPECT_FALSE(pair.origin->flush());

    const std::string destination(size, '?');
    Completion received;
    pair.target->accept(event.peer, event.offer, buffer_of(destination), received);
    pair.poll_until([&] { return sent.done() && received.done(); });
    EXPECT_TRUE(sent.status().ok() && received.status().ok());
    EXPECT_TRUE(destination == payload);
  }
}

TEST(UcxTransport, DeclinedOfferSaysSoEvenIfTheTargetHasGone) {
  for (const std::size_t size : {0, 100'000}) {
    Pair pair;
    const std::string payload = pattern(size, 1);
    Completion sent;
    pair.target->decline(pair.origin.slot(), pair.offer(buffer_of(payload), sent));
    pair.poll_until([&] { return pair.target->flush(); });
    pair.target.end();
    pair.poll_until([&] { return pair.origin.saw_loss(); });
    EXPECT_EQ(sent.status().code(), Code::kPeerFinalized);
  }
}

TEST(UcxTransport, UnansweredOfferFailsWhenTheTargetEnds) {
  for (const bool target_connects : {true, false}) {
    SCOPED_TRACE(target_connects);
    Party origin(0);
    Party target(1);
    origin.connect(target);
    if (target_connects) {
      target.connect(origin);
    }
    const std::string payload = pattern(100'000, 1);
    std::array<Completion, 2> sent;
    ASSERT_TRUE(origin->try_offer(target.slot(), 0, {}, buffer_of(payload), sent[0]));
    ASSERT_TRUE(origin->try_offer(target.slot(), 0, {}, {}, sent[1]));
    poll_until({&origin, &target}, [&] { return target.events.size() == 2; });
    target.end();
    poll_until({&origin}, [&] { return origin.saw_loss(); });
    EXPECT_EQ(sent[0].status().code(), Code::kPeerDied);
    EXPECT_EQ(sent[1].status().code(), Code::kPeerDied);
  }
}

TEST(UcxTransport, TransferThatIsCutOffFailsAtTheEndThatRemains) {
  for (const int variant : {0, 1, 2, 3}) {
    SCOPED_TRACE(variant);
    const bool origin_remains = variant % 2 == 0;
    const bool has_gaps = variant >= 2;
    const std::string payload(64 * kMiB, 'x');
    const std::string destination(payload.size(), '?');
    Completion sent;
    Completion received;
    Pair pair;
    pair.target->accept(pair.origin.slot(), pair.offer(view_in(payload, has_gaps), sent),
                        view_in(destination, has_gaps), received);
    pair.poll_until([&] { return destination.front() == 'x'; });
    (origin_remains ? pair.target : pair.origin).end();
    pair.poll_until([&] { return (origin_remains ? pair.origin : pair.target).saw_loss(); });
    EXPECT_EQ((origin_remains ? sent : received).status().code(), Code::kPeerDied);
    EXPECT_FALSE((origin_remains ? received : sent).done());
  }
}

// The origin reads the message, and so finds the connection broken only when it writes.
TEST(UcxTransport, TransferThatFillsTheSocketFailsWhenTheTargetSendsAndEnds) {
  const std::string payload(32 * kMiB, 'x');
  const std::string destination(payload.size(), '?');
  Completion sent;
  Completion received;
  Pair pair;
  pair.settle();
  pair.target->accept(pair.origin.slot(), pair.offer(buffer_of(payload), sent), buffer_of(destination),
                      received);
  pair.poll_until([&] { return destination.front() == 'x'; });
  while (pair.origin->poll()) {
  }
  ASSERT_TRUE(pair.target.try_send(pair.origin.slot(), "last words"));
  pair.target.end();
  pair.poll_until([&] { return pair.origin.saw_loss(); });
  EXPECT_EQ(sent.status().code(), Code::kPeerDied);
}

TEST(UcxTransport, FlushedMessagesOutliveTheirSenderWhileThePeerKeepsSending) {
  Pair pair;
  constexpr std::size_t kCount = 500;
  const std::string payload = pattern(4000, 1);
  for (std::size_t index = 0; index < kCount; ++index) {
    while (!pair.origin.try_send(pair.target.slot(), "last", payload)) {
      pair.origin.poll();
      pair.target.poll();
    }
  }
  // The target polls as little as it can, and sends into the closed connection before it polls again.
  while (!pair.origin->flush()) {
    pair.target.poll();
    pair.origin.poll();
  }
  pair.origin.end();
  for (int index = 0; index < 10; ++index) {
    pair.target.try_send(pair.origin.slot(), "too late");
  }
  pair.poll_until([&] { return pair.target->flush(); });
  EXPECT_EQ(pair.target.message_count, kCount);
  EXPECT_TRUE(pair.target.saw_loss());
}

TEST(UcxTransport, ConnectingToAPeerThatHasGoneReportsItsLossOnce) {
  Party party(0);
  Party gone(1);
  gone.end();
  party.connect(gone);
  poll_until({&party}, [&] { return party.saw_loss() && party->flush(); });
  EXPECT_EQ(party.events.size(), 1U);
}

TEST(UcxTransport, PeerThatEndsBeforeItsFirstPollIsLost) {
  Party party(0);
  Party brief(1);
  party.connect(brief);
  ASSERT_TRUE(party.try_send(brief.slot(), "hello"));
  brief.end();
  poll_until({&party}, [&] { return party.saw_loss(); });
}

TEST(UcxTransport, EndingLeavesNoDescriptorOpen) {
  const auto live_and_end = [] {
    const std::string payload = pattern(100'000, 1);
    Completion sent;
    Pair().offer(buffer_of(payload), sent);
  };
  live_and_end();
  const std::ptrdiff_t before = open_descriptors();
  live_and_end();
  EXPECT_EQ(open_descriptors(), before);
}

TEST(UcxTransport, DescriptorBecomesReadableWhenAMessageArrives) {
  Pair pair;
  ASSERT_TRUE(pair.origin.try_send(pair.target.slot(), "first"));
  pair.poll_until([&] { return pair.origin->flush() && pair.target->flush(); });
  pollfd descriptor{.fd = pair.target->sleep_descriptor(), .events = POLLIN};
  pair.poll_until([&] { return pair.target->prepare_to_sleep() && ::poll(&descriptor, 1, 0) == 0; });
  ASSERT_TRUE(pair.origin.try_send(pair.target.slot(), "wake up"));
  EXPECT_EQ(::poll(&descriptor, 1, 0), 1);
}

TEST(UcxTransport, SleeperIsWokenWhenAnotherThreadSendsToThisProcess) {
  Party party(0);
  party.connect(party);
  ASSERT_TRUE(party.try_send(party.slot(), "first"));
  pollfd descriptor{.fd = party->sleep_descriptor(), .events = POLLIN};
  poll_until({&party},
             [&] { return party->flush() && party->prepare_to_sleep() && ::poll(&descriptor, 1, 0) == 0; });
  std::thread([&] { EXPECT_TRUE(party.try_send(party.slot(), "second")); }).join();
  EXPECT_EQ(::poll(&descriptor, 1, 0), 1);
  party->wake_up();
  poll_until({&party}, [&] { return party.message_count == 2; });
}

[[noreturn]] void serve_until_killed(const Descriptor& socket) {
  alarm(60);
  Party party(1);
  send(socket.get(), party.address().data(), party.address().size(), 0);
  while (true) {
    party.poll();
  }
}

TEST(UcxTransport, KilledProcessWakesAPeerThatOnlySleeps) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends.data()), 0);
  const Descriptor ours(ends[0]);
  Descriptor theirs(ends[1]);
  const pid_t child = fork();
  ASSERT_GE(child, 0);
  if (child == 0) {
    serve_until_killed(theirs);
  }
  theirs.reset();
  std::string address(kMinPayloadLimitBytes, '\0');
  const ssize_t address_bytes = recv(ours.get(), address.data(), address.size(), 0);
  ASSERT_GT(address_bytes, 0);
  address.resize(static_cast<std::size_t>(address_bytes));

  Party party(0);
  party.connect(Peer{1}, address);
  EXPECT_TRUE(party.try_send(Peer{1}, "hello"));
  poll_until({&party}, [&] { return party->flush(); });
  EXPECT_FALSE(party.saw_loss());
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);

  // Far below UCX's default keepalive interval.
  pollfd descriptor{.fd = party->sleep_descriptor(), .events = POLLIN};
  poll_until({&party}, [&] {
    if (!party.saw_loss() && party->prepare_to_sleep()) {
      EXPECT_EQ(::poll(&descriptor, 1, 2000), 1);
    }
    party->wake_up();
    return party.saw_loss();
  });
}

}  // namespace
}  // namespace weft::test
