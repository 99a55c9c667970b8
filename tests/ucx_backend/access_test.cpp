// UCP's put and get, which it emulates over TCP.

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "host/engine/remote_access.h"
#include "tests/support/pattern.h"
#include "tests/ucx_backend/party.h"

namespace weft::test {
namespace {

// Memory of the target that the origin has reached, over a connection that is complete.
struct Reached {
  explicit Reached(std::size_t size_bytes) : memory(size_bytes, '?') {
    exposure = std::move(*pair.target->remote_access()->expose(buffer_of(memory)));
    remote = std::move(*pair.origin->remote_access()->reach(pair.target.slot(), exposure->key()));
    pair.settle();
  }

  std::uint64_t address(std::size_t offset = 0) const {
    return reinterpret_cast<std::uintptr_t>(memory.data()) + offset;
  }

  void flush() {
    Completion flushed;
    remote->flush(flushed);
    pair.finish(flushed);
  }

  std::string memory;
  Pair pair{Settings{.ucx_rma = Settings::kRmaOn}};
  std::unique_ptr<Exposure> exposure;
  std::unique_ptr<RemoteMemory> remote;
};

TEST(UcxAccess, PutsAndGetsAgreeWithPlainCopies) {
  Reached reached(2 * kMiB);
  std::string model = reached.memory;
  std::mt19937_64 random(1);
  for (const std::size_t size : {0, 1, 8, 4097, 8192, 100'001, 1'500'000}) {
    SCOPED_TRACE(size);
    const std::size_t offset = random() % (model.size() - size);
    std::string source = pattern(size, size);
    model.replace(offset, size, source);
    Completion sent;
    ASSERT_TRUE(reached.remote->try_put(reached.address(offset), buffer_of(source), sent));
    reached.pair.finish(sent);
    source.assign(size, '!');
    reached.flush();
    EXPECT_TRUE(reached.memory == model);

    Completion received;
    ASSERT_TRUE(reached.remote->try_get(buffer_of(source), reached.address(offset / 2), received));
    reached.pair.finish(received);
    EXPECT_TRUE(source == model.substr(offset / 2, size));
  }
}

TEST(UcxAccess, PeerWithoutRdmaOrMemoryIsLeftToActiveMessages) {
  EXPECT_EQ(Party(0, {.ucx_rma = Settings::kRmaOff})->remote_access(), nullptr);
  for (const auto& [setting, size] : {std::pair{Settings::kRmaAuto, 8}, std::pair{Settings::kRmaOn, 0}}) {
    Pair pair({.ucx_rma = setting});
    const std::string memory(size, '?');
    auto exposure = pair.target->remote_access()->expose(buffer_of(memory));
    ASSERT_TRUE(exposure.ok());
    EXPECT_EQ(pair.origin->remote_access()->reach(pair.target.slot(), (*exposure)->key()).status().code(),
              Code::kUnsupported);
  }
}

TEST(UcxAccess, AccessesAreRefusedWhileTheTargetDoesNotPollAndGoOnWithNoFlush) {
  constexpr std::size_t kCount = 5000;
  for (const bool puts : {true, false}) {
    SCOPED_TRACE(puts);
    Reached reached(kCount);
    const std::string local = pattern(kCount, 1);
    std::vector<Completion> completions(kCount);
    std::size_t started = 0;
    const auto try_next = [&] {
      const Buffer byte = buffer_of(local).slice(started, 1);
      return puts ? reached.remote->try_put(reached.address(started), byte, completions[started])
                  : reached.remote->try_get(byte, reached.address(started), completions[started]);
    };
    while (try_next()) {
      ASSERT_LE(++started, puts ? 1024U : 64U);
      reached.pair.origin.poll();
    }
    for (; started < kCount; ++started) {
      reached.pair.poll_until(try_next);
    }
    for (const Completion& completion : completions) {
      reached.pair.finish(completion);
    }
    reached.flush();
    EXPECT_TRUE(reached.memory == local);
  }
}

TEST(UcxAccess, QueuedAccessesOutliveTheirRemoteMemory) {
  Reached reached(32 * kMiB);
  const std::string source(reached.memory.size() - 1, 'x');
  const std::string last = "!";
  Completion sent;
  Completion received;
  Completion flushed;
  ASSERT_TRUE(reached.remote->try_put(reached.address(), buffer_of(source), sent));
  ASSERT_TRUE(reached.remote->try_get(buffer_of(last), reached.address(source.size()), received));
  reached.remote->flush(flushed);
  ASSERT_FALSE(sent.done());
  reached.remote.reset();
  for (const Completion* completion : {&sent, &received, &flushed}) {
    reached.pair.finish(*completion);
  }
  EXPECT_TRUE(reached.memory == source + last);
}

TEST(UcxAccess, UnfinishedAndLaterAccessesFailWhenTheTargetEnds) {
  // The small put has left when the target ends, and the large one has not.
  for (const std::size_t size : {std::size_t{8}, 32 * kMiB}) {
    SCOPED_TRACE(size);
    Reached reached(size);
    const std::string source(size, 'x');
    const std::string destination(size, '!');
    std::array<Completion, 6> completions;
    const auto start_three = [&](Completion* three) {
      ASSERT_TRUE(reached.remote->try_put(reached.address(), buffer_of(source), three[0]));
      ASSERT_TRUE(reached.remote->try_get(buffer_of(destination), reached.address(), three[1]));
      reached.remote->flush(three[2]);
    };
    start_three(&completions[0]);
    const bool put_has_left = completions[0].done();
    reached.exposure.reset();
    reached.pair.target.end();
    reached.pair.poll_until([&] { return reached.pair.origin.saw_loss(); });
    start_three(&completions[3]);
    for (std::size_t index = put_has_left ? 1 : 0; index < completions.size(); ++index) {
      EXPECT_EQ(completions[index].status().code(), Code::kPeerDied) << index;
    }
  }
}

TEST(UcxAccess, OriginMayEndWithAccessesInFlight) {
  Reached reached(32 * kMiB);
  const std::string local(reached.memory.size(), 'x');
  Completion sent;
  Completion received;
  ASSERT_TRUE(reached.remote->try_get(buffer_of(local), reached.address(), received));
  ASSERT_TRUE(reached.remote->try_put(reached.address(), buffer_of(local), sent));
  reached.remote.reset();
  reached.pair.origin.end();
  EXPECT_FALSE(sent.done() || received.done());
}

}  // namespace
}  // namespace weft::test
