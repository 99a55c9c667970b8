// How a team fails, and how it ends.

#include "host/proxy/reports.h"
#include "host/proxy/wire.h"
#include "tests/host/proxy/proxied.h"

namespace weft::test {
namespace {

using Call = abi::Report::Call;
using Cause = abi::Report::Cause;

constexpr abi::Report kAbortedWait{.cause = Cause::kAborted,
                                   .call = Call::kWaitForSignals,
                                   .rank = -1,
                                   .index = 3,
                                   .count = 1,
                                   .compare = abi::Compare::kAtLeast,
                                   .expected = 5,
                                   .actual = 2,
                                   .block = 4,
                                   .thread = 33};

TEST(ProxyReports, SayWhatTheThreadDid) {
  struct Case {
    abi::Report report;
    Code code;
    const char* text;
  };
  const std::vector<Case> cases{
      {{.cause = Cause::kOutOfBounds,
        .call = Call::kPut,
        .rank = 2,
        .window = 1,
        .index = 96,
        .count = 8,
        .limit = 100},
       Code::kOutOfRange,
       "made a put to rank 2: 8 bytes at offset 96 lie outside the region of 100 bytes in window 1"},
      {{.cause = Cause::kMisaligned, .call = Call::kAtomic, .rank = 0, .window = 2, .index = 4, .count = 8},
       Code::kInvalidArgument,
       "made an atomic at rank 0: the element of 8 bytes at offset 4 of window 2 is not aligned"},
      {{.cause = Cause::kNoSuchRank, .call = Call::kGet, .rank = -1, .limit = 4},
       Code::kInvalidArgument,
       "made a get from rank -1: there is no rank -1 in a team of 4"},
      {{.cause = Cause::kNoSuchSignal,
        .call = Call::kWaitForSignals,
        .rank = -1,
        .index = 2,
        .count = 3,
        .limit = 4},
       Code::kInvalidArgument,
       "made a wait: it names signals 2..4, but the team has 4 signals"},
      {{.cause = Cause::kMessageTooLarge, .call = Call::kMessage, .rank = 1, .count = 9000, .limit = 8192},
       Code::kInvalidArgument,
       "made a message to rank 1: 9000 bytes are over the limit of 8192 bytes"},
      {{.cause = Cause::kTimeLimit,
        .call = Call::kWaitForElement,
        .window = 1,
        .index = 16,
        .count = 8,
        .compare = abi::Compare::kNotEqual},
       Code::kAborted,
       "waited for the element at byte 16 of window 1 to be other than 0, but it was 0: its time limit has "
       "passed"},
      {{.cause = Cause::kDeserted, .call = Call::kBarrier, .rank = 2},
       Code::kPeerFinalized,
       "waited for rank 2 in a barrier: that rank has left the team"},
  };
  for (const Case& each : cases) {
    const Status failure = proxy::failure_of_report(each.report, 7, {});
    EXPECT_EQ(failure.code(), each.code);
    EXPECT_EQ(failure.message(), concat("thread 0 of block 0 in a kernel of rank 7 ", each.text));
  }
}

struct Fault {
  const char* name;
  std::function<void(Proxied&)> make;  // in rank 1
  Code code;
  const char* text;
};

// Rank 0's kernel waits while its host makes no call. Rank 2 has no GPU.
void expect_team_to_fail(const Fault& fault) {
  run_ranks(Network::kTest, 3, [&](Member& rank) {
    SCOPED_TRACE(fault.name);
    const int own_rank = rank.rank();
    Proxied self(rank, {.has_gpu = own_rank != 2});
    if (own_rank == 0) {
      self.run_kernel([&] {
        EXPECT_FALSE(self.gpu.wait_for_signal(3, 5));
        self.gpu.report(kAbortedWait);
      });
      const std::string text = concat(
          "thread 33 of block 4 in a kernel of rank 0 waited for signal 3 to be at least 5, but it was 2: ",
          fault.text);
      EXPECT_TRUE(fails_with(self.member->failure(), fault.code, text));
    } else if (own_rank == 1) {
      fault.make(self);
    }
    if (self.member != nullptr) {
      EXPECT_TRUE(fails_with(self.await_failure(), fault.code, fault.text));
      EXPECT_TRUE(fails_with(self.member->notify(0, abi::Change::kAdd, 0, 1), fault.code, fault.text));
      EXPECT_TRUE(fails_with(self.member->leave(), fault.code, fault.text));
      EXPECT_EQ(self.word(kGpuWindow, kRegionBytes - 8), 0);
    }
  });
}

TEST(ProxyFailure, OfARankReachesAllAndEndsTheirWaits) {
  const std::vector<Fault> faults{
      {"death", [](Proxied& self) { self.die(); }, Code::kPeerDied, "rank 1 has died"},
      {"goodbye", [](Proxied& self) { self.finalize(); }, Code::kPeerFinalized, "rank 1 has"},
      {"dropped", [](Proxied& self) { self.member.reset(); }, Code::kMisuse,
       "rank 1 has dropped its end of the kernels' team without freeing it"},
      {"abort", [](Proxied& self) { self.member->fail(error(Code::kAborted, "enough")); }, Code::kAborted,
       "enough"},
      {"GPU", [](Proxied& self) { self.gpu.fault(); }, Code::kSystem,
       "the GPU of rank 1: a kernel has faulted"},
      {"report",
       [](Proxied& self) { self.gpu.report({.cause = Cause::kTimeLimit, .call = Call::kQuiet, .rank = -1}); },
       Code::kAborted,
       "thread 0 of block 0 in a kernel of rank 1 waited in a quiet: its time limit has passed"},
  };
  std::for_each(faults.begin(), faults.end(), expect_team_to_fail);
}

TEST(ProxyFailure, OfARequestReachesAllAndWritesNothing) {
  const auto sending = [](const FakeGpu::Request& request) {
    return [request](Proxied& self) { self.gpu.send(request); };
  };
  constexpr std::uint8_t kAdd = proxy::AtomicDetail::of(abi::Atomic::kAdd, abi::Number::kBits64);
  constexpr auto kSet = static_cast<std::uint8_t>(abi::Change::kSet);
  const std::vector<Fault> faults{
      {"bounds", sending({abi::Kind::kPutValue, 0, kGpuWindow, kRegionBytes - 7, 1, 0, 8}), Code::kOutOfRange,
       "rank 1 put 8 bytes at offset 65529 of window 1 in rank 0, whose region has only 65536 bytes"},
      {"alignment", sending({abi::Kind::kAtomic, 0, kGpuWindow, kRegionBytes - 9, ~0ULL, 0, kAdd}),
       Code::kInvalidArgument,
       "rank 1 updated 8 bytes at offset 65527 of window 1 in rank 0, where they are not aligned"},
      {"bounds in a run",
       [](Proxied& self) {
         for (const std::uint64_t offset : {kRegionBytes - 24, kRegionBytes - 16, kRegionBytes - 7}) {
           self.gpu.put_value(0, kGpuWindow, offset, 1);
         }
       },
       Code::kOutOfRange, "rank 1 put 8 bytes at offset 65529 of window 1 in rank 0"},
      {"number", sending({abi::Kind::kPutValue, 0, 9, 0, 1, 0, 4}), Code::kMisuse,
       "rank 1 put 4 bytes at offset 0 of window 9 in rank 0, which no longer has that window"},
      {"window",
       [](Proxied& self) {
         self.window.reset();
         self.gpu.put_value(1, kHostWindow, 0, 1);
       },
       Code::kMisuse,
       "rank 1 put 8 bytes at offset 0 of window 2 in rank 1, which no longer has that window"},
      {"signal", sending({abi::Kind::kSignal, 0, 0, 4, 1, 0, kSet}), Code::kInvalidArgument,
       "rank 1 changed signal 4 of rank 0, which has no such signal"},
      {"no GPU", sending({abi::Kind::kSignal, 2, 0, 0, 1, 0, kSet}), Code::kUnsupported,
       "rank 1 changed a signal of rank 2, which has none: it joined the team with no CUDA context"},
      {"rank", sending({abi::Kind::kPutValue, 3, kGpuWindow, 0, 1, 0, 8}), Code::kInvalidArgument,
       "a kernel of rank 1 wrote a request that makes no sense (kind 0, rank 3, 1 cells)"},
      {"cells", sending({abi::Kind::kPut, 0, kGpuWindow, 0, abi::kCellBytes, 1}), Code::kInvalidArgument,
       "a kernel of rank 1 wrote a request that makes no sense (kind 1, rank 0, 1 cells)"},
      {"change", sending({abi::Kind::kPutValueAndSignal, 0, kGpuWindow, 0, 1, 1, 8}), Code::kInvalidArgument,
       "a kernel of rank 1 wrote a request that makes no sense (kind 11, rank 0, 1 cells)"},
      {"handler", sending({abi::Kind::kMessage}), Code::kInvalidArgument,
       "a kernel of rank 1 wrote a request that makes no sense (kind 8, rank 0, 1 cells)"},
  };
  std::for_each(faults.begin(), faults.end(), expect_team_to_fail);
}

TEST(ProxyEnd, RanksThatHaveLeftServeTheLastEvenAfterTheirGoodbye) {
  run_ranks(Network::kTest, 3, [](Member& rank) {
    Proxied self(rank);
    if (rank.rank() == 1) {
      self.member->start_leaving();
      self.finalize();
      EXPECT_EQ(self.word(kGpuWindow, 0), 41);
      return;
    }
    if (rank.rank() == 0) {
      rank.progress_until([&] { return rank.lane().peers()[rank.peer(1)].finalized; });
      self.run_kernel([&] {
        EXPECT_TRUE(
            self.gpu.wait_until([&] { return proxy::load_acquire(self.gpu.board().patience_ns) != 0; }));
        self.gpu.put_value(1, kGpuWindow, 0, 41);
        self.gpu.quiet();
      });
    }
    EXPECT_TRUE(succeeds(self.member->leave()));
    EXPECT_EQ(proxy::load_acquire(self.gpu.board().aborted), 0);
  });
}

TEST(ProxyEnd, BatchForAMemberThatHasGoneFailsItsOrigin) {
  run_ranks(Network::kSharedMemory, 2, [](Member& rank) {
    Proxied self(rank);
    if (rank.rank() == 1) {
      self.member->start_leaving();
      self.member.reset();
    }
    rank.meet();
    if (rank.rank() == 0) {
      self.gpu.put_value(1, kGpuWindow, 0, 1);
      EXPECT_TRUE(
          fails_with(self.member->quiet(), Code::kMisuse, "rank 1 is no longer in the kernels' team"));
    }
  });
}

TEST(ProxyEnd, JoiningNeedsTheServiceThread) {
  run_ranks(Network::kSharedMemory, 1, [](Member& rank) {
    rank.lane().forbid_service_thread();
    am::Service messages(rank.lane(), 1, {});
    const Status joined = proxy::Service::create(rank.lane(), messages, rank.settings())
                              ->join({ContextId{1}, 0, {PeerTable::self()}})
                              .status();
    EXPECT_TRUE(fails_with(joined, Code::kUnsupported, "WEFT_SERVICE_THREAD is off"));
    rank.finalize();
  });
}

}  // namespace
}  // namespace weft::test
