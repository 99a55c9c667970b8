// Eager credit, and what else can keep a tagged message from going straight to its receive.

#include "host/layout/builders.h"
#include "tests/host/transport/suite.h"

namespace weft::test {
namespace {

constexpr std::size_t kLimitBytes = 256 * kKiB;
constexpr std::size_t kFloodPayloadBytes = 2000;
// Several windows' worth.
constexpr int kFloodMessages = 3 * EagerCredit::kWindowBytes / EagerCredit::cost_of(kFloodPayloadBytes);

void run_with_small_limit(ClusterOptions options, int size, const Cluster::Function& function) {
  options.settings.unexpected_bytes = kLimitBytes;
  Cluster(options).run(size, function);
}

std::string flood_payload(int source, int number) {
  return pattern(kFloodPayloadBytes, hash_combine(source, number));
}

class Flood {
 public:
  Flood(Member& member, int destination) : requests(kFloodMessages) {
    for (SendRequest& request : requests) {
      payloads_.push_back(flood_payload(member.rank(), static_cast<int>(payloads_.size())));
      member.messenger().send(member.world(), destination, 0, buffer_of(payloads_.back()), request);
    }
  }

  std::deque<SendRequest> requests;

 private:
  std::deque<std::string> payloads_;
};

TEST_P(EveryTransport, FloodOfUnexpectedMessagesKeepsOnlyHeadersPastTheLimit) {
  run_with_small_limit(GetParam().options, 3, [](Member& member) {
    if (member.rank() != 0) {
      Flood flood(member, 0);
      EXPECT_TRUE(succeeds(send(member, 0, 1, "end")));
      for (SendRequest& request : flood.requests) {
        EXPECT_TRUE(succeeds(member.lane().wait(request)));
      }
      member.meet();
      return;
    }
    EXPECT_TRUE(succeeds(member.messenger().wait_for_message(member.world(), 1, 1).status()));
    EXPECT_TRUE(succeeds(member.messenger().wait_for_message(member.world(), 2, 1).status()));
    const std::size_t headers_bytes = EagerCredit::cost_of(0) * 2 * kFloodMessages;
    EXPECT_LE(member.messenger().kept_bytes(), kLimitBytes + 2 * EagerCredit::kWindowBytes + headers_bytes);
    for (const int source : {2, 1}) {
      EXPECT_TRUE(receives(member, source, 1, "end"));
      for (int number = 0; number < kFloodMessages; ++number) {
        ASSERT_TRUE(receives(member, source, 0, flood_payload(source, number)));
      }
    }
    EXPECT_EQ(member.messenger().kept_bytes(), 0U);
    member.meet();
  });
}

TEST_P(EveryTransport, SmallSendsNeedNoReceiveBelowTheLimit) {
  run(2, [](Member& member) {
    const int other = 1 - member.rank();
    for (int number = 0; number < kFloodMessages; ++number) {
      ASSERT_TRUE(succeeds(send(member, other, 0, flood_payload(member.rank(), number))));
    }
    for (int number = 0; number < kFloodMessages; ++number) {
      ASSERT_TRUE(receives(member, other, 0, flood_payload(other, number)));
    }
  });
}

TEST_P(EveryTransport, SendsThatWaitForCreditFailWhenTheirTargetDies) {
  run(2, [](Member& member) {
    if (member.rank() == 0) {
      member.die();
      return;
    }
    Flood flood(member, 0);
    for (SendRequest& request : flood.requests) {
      std::ignore = member.lane().wait(request);
    }
    EXPECT_TRUE(fails_with(flood.requests.back().status(), Code::kPeerDied, "rank 0"));
  });
}

TEST_P(EveryTransport, CancelledSendsEndWithNoReceiveAndAreNeverReceived) {
  run(2, [](Member& member) {
    if (member.rank() == 0) {
      member.meet();
      EXPECT_TRUE(receives(member, 1, 5, "kept"));
      for (int number = 0; number < kFloodMessages - 1; ++number) {
        ASSERT_TRUE(receives(member, 1, 0, flood_payload(1, number)));
      }
      EXPECT_TRUE(receives(member, 1, kAnyTag, "end"));
      return;
    }
    const std::string large = pattern(kLargeBytes, 1);
    SendRequest offered;
    member.messenger().send(member.world(), 0, 5, buffer_of(large), offered);
    member.messenger().cancel(offered);
    EXPECT_TRUE(succeeds(member.lane().wait(offered)));
    EXPECT_TRUE(offered.cancelled());

    Flood flood(member, 0);  // it makes no progress, so its last sends wait for credit
    member.messenger().cancel(flood.requests.back());
    EXPECT_TRUE(flood.requests.back().done() && flood.requests.back().cancelled());
    EXPECT_TRUE(succeeds(send(member, 0, 5, "kept")));
    member.meet();
    EXPECT_TRUE(succeeds(send(member, 0, 6, "end")));
  });
}

TEST_P(EveryTransport, AClaimedMessageIsHiddenFromOtherReceivesAndCannotBeCancelled) {
  run(2, [](Member& member) {
    Messenger& messenger = member.messenger();
    const std::string first = pattern(kLargeBytes, 1);
    if (member.rank() == 1) {
      SendRequest request;
      messenger.send(member.world(), 0, 3, buffer_of(first), request);
      member.meet();
      messenger.cancel(request);
      EXPECT_TRUE(succeeds(send(member, 0, 3, "second")));
      EXPECT_TRUE(succeeds(member.lane().wait(request)));
      EXPECT_FALSE(request.cancelled());
      return;
    }
    Result<KeptMessage*> claimed = messenger.wait_and_claim(member.world(), kAnySource, kAnyTag);
    ASSERT_TRUE(succeeds(claimed.status()));
    EXPECT_EQ((*claimed)->arrival().size_bytes, kLargeBytes);
    EXPECT_EQ(messenger.claim(member.world(), kAnySource, kAnyTag), nullptr);
    member.meet();
    EXPECT_TRUE(receives(member, 1, 3, "second"));
    const std::string buffer(kLargeBytes, '\0');
    ReceiveRequest request;
    messenger.receive(member.world(), **claimed, buffer_of(buffer), request);
    EXPECT_TRUE(succeeds(member.lane().wait(request)));
    EXPECT_TRUE(buffer == first);
  });
}

// Runs of `run_bytes` with a byte's gap after each, or no gaps for 0.
struct Gapped {
  Gapped(const std::string& packed, std::size_t run_bytes) : memory(packed) {
    view = buffer_of(memory);
    if (run_bytes == 0) {
      return;
    }
    memory.clear();
    for (std::size_t offset = 0; offset < packed.size(); offset += run_bytes) {
      memory += packed.substr(offset, run_bytes) + '-';
    }
    layout = *resized_layout(**bytes_layout(run_bytes), 0, static_cast<std::int64_t>(run_bytes) + 1);
    view = view_of(memory.data(), *layout, packed.size() / run_bytes);
  }

  std::string memory;
  LayoutPtr layout;
  View view;
};

TEST_P(EveryTransport, AnyLayoutArrivesInAnyOtherEvenIfBothAreDroppedMeanwhile) {
  run(2, [](Member& member) {
    for (const int partner : {member.rank(), 1 - member.rank()}) {
      for (const std::size_t size_bytes : {35, 35 * 40, 35 * 4000}) {
        for (const auto& [sent_run, received_run] : {std::pair{5, 7}, {0, 7}, {5, 0}}) {
          Gapped sent(pattern(size_bytes, member.rank()), sent_run);
          Gapped received(std::string(size_bytes, '\0'), received_run);
          SendRequest sending;
          ReceiveRequest receiving;
          member.messenger().send(member.world(), partner, 0, sent.view, sending);
          member.messenger().receive(member.world(), partner, 0, received.view, receiving);
          sent.layout.reset();
          received.layout.reset();
          EXPECT_TRUE(succeeds(member.lane().wait(sending)));
          EXPECT_TRUE(succeeds(member.lane().wait(receiving)));
          EXPECT_TRUE(received.memory == Gapped(pattern(size_bytes, partner), received_run).memory);
        }
      }
    }
  });
}

TEST_P(EveryTransport, AReservationMayShrinkOrBeCancelledAndLosesNoOtherMessage) {
  run(2, [](Member& member) {
    Recorder recorder(member);
    Lane& lane = member.lane();
    const Peer other = member.peer(1 - member.rank());
    const auto reserve = [&] {
      std::optional<Reservation> place;
      member.progress_until([&] { return (place = lane.try_reserve(other, 3, 1000, 2000)).has_value(); });
      return std::move(*place);
    };
    const std::vector<std::size_t> sizes{0, 8, 48, 49, 1000};
    for (const std::size_t size_bytes : sizes) {
      lane.cancel(reserve());
      Reservation place = reserve();
      lane.post(other, message_of("meanwhile"));
      copy_bytes(place.payload.data(), bytes_of_text(pattern(size_bytes, 1)).data(), size_bytes);
      lane.commit(std::move(place), Recorder::kId, bytes_of_text("own"), size_bytes);
    }
    recorder.wait_for(2 * sizes.size());
    std::erase_if(recorder.entries, [](const Recorder::Entry& entry) { return entry.header == "meanwhile"; });
    ASSERT_EQ(recorder.entries.size(), sizes.size());
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      EXPECT_TRUE(recorder.entries[index].payload == pattern(sizes[index], 1));
    }
  });
}

}  // namespace
}  // namespace weft::test
