// A window in a memory space whose copies end late, and in the wrong order.

#include "host/memory/copy.h"
#include "host/rma/domain.h"
#include "tests/host/transport/party.h"

namespace weft::test {
namespace {

class HeldSpace final : public MemorySpace, private rma::Domain {
 public:
  std::string_view name() const override { return "held"; }
  bool owns(const void* /*address*/) override { return false; }
  void copy(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion) override {
    held_.push_back({to, from, size_bytes, &completion});
  }
  Result<rma::Domain*> atomic_domain(const Buffer& /*memory*/) override { return this; }

  // Ends the newest copy, if there is one.
  void release(const Status& outcome = {}) {
    if (held_.empty()) {
      return;
    }
    Copy copy = held_.back();
    held_.pop_back();
    copy.to.view.space = copy.from.view.space = nullptr;
    if (outcome.ok()) {
      start_copy(copy.to, copy.from, copy.size_bytes, *copy.completion);
    } else {
      copy.completion->complete(outcome);
    }
  }
  std::size_t held() const { return held_.size(); }

 private:
  struct Copy {
    Spot to;
    Spot from;
    std::size_t size_bytes;
    Completion* completion;
  };

  MemorySpace& space() override { return *this; }
  void update(const Work& /*work*/, Completion& completion) override {
    completion.complete(error(Code::kUnsupported, "held memory takes no updates"));
  }
  std::byte* take_scratch() override { return nullptr; }
  void give_back(std::byte* /*scratch*/) override {}

  std::vector<Copy> held_;
};

constexpr rma::Notice kCount{rma::Notice::Kind::kAdd, 0, 1};

// Rank 1 attaches `memory`. Its origins take that for the host's, and so send their data inside messages.
std::unique_ptr<rma::Window> attach_held(Member& member, Party& party, HeldSpace& space,
                                         std::string& memory) {
  auto window = party.make({.kind = rma::WindowOptions::Kind::kDynamic, .signal_count = 1});
  if (member.rank() == 1) {
    EXPECT_TRUE(succeeds(window->attach({buffer_of(memory).data, memory.size(), &space})));
  }
  member.meet();
  return window;
}

rma::Place place_of(const std::string& memory) {
  return {1, reinterpret_cast<std::int64_t>(memory.data())};
}

TEST_P(EveryTransport, LateCopiesHoldBackTheSignalTheFlushAndTheOrigin) {
  std::string memory(4 * kMiB, '.');
  const std::string sent(memory.size(), 'a');
  std::atomic<bool> is_flushed = false;
  run(2, [&](Member& member) {
    HeldSpace space;
    Party party(member);
    const auto window = attach_held(member, party, space, memory);
    Completion freed;
    if (member.rank() == 0) {
      EXPECT_TRUE(succeeds(window->put(buffer_of(sent), place_of(memory), &freed)));
      window->order();
      EXPECT_TRUE(succeeds(window->put(buffer_of("b"), place_of(memory), nullptr, kCount)));
    }
    for (int round = 0; round < 20; ++round) {
      member.meet();
    }
    EXPECT_FALSE(freed.done());  // the target would have had to keep it all
    member.meet();
    if (member.rank() == 0) {
      EXPECT_TRUE(succeeds(window->flush(1)));
      is_flushed = true;
    } else {
      member.progress_until([&] {
        const std::uint64_t signal = *window->read_signal(0);
        EXPECT_TRUE(signal == 0 || space.held() == 0);
        if (is_flushed) {
          return true;
        }
        space.release();
        return false;
      });
      EXPECT_TRUE(memory == "b" + sent.substr(1));
      EXPECT_EQ(*window->read_signal(0), 1);
    }
    EXPECT_TRUE(succeeds(window->free()));
  });
}

TEST_P(EveryTransport, NoSignalFollowsAPutThatLostAPart) {
  std::string memory(kLargeBytes, '.');
  const std::string sent(memory.size(), 'a');
  std::atomic<bool> is_flushed = false;
  run(2, [&](Member& member) {
    HeldSpace space;
    Party party(member);
    const auto window = attach_held(member, party, space, memory);
    if (member.rank() == 0) {
      EXPECT_TRUE(succeeds(window->put(buffer_of(sent), place_of(memory), nullptr, kCount)));
      window->order();
      EXPECT_TRUE(succeeds(window->put({}, {1}, nullptr, kCount)));
      EXPECT_TRUE(fails_with(window->flush(1), Code::kSystem, "put to rank 1: the copy broke"));
      is_flushed = true;
    } else {
      member.progress_until([&] { return space.held() != 0; });
      space.release(error(Code::kSystem, "the copy broke"));
      member.progress_until([&] {
        space.release();
        return is_flushed.load();
      });
      EXPECT_EQ(*window->read_signal(0), 0);
    }
    EXPECT_TRUE(succeeds(window->free()));
  });
}

TEST_P(EveryTransport, DetachingWaitsForACopyThatHasBegun) {
  struct Releaser final : Task {
    explicit Releaser(HeldSpace& its_space) : space(its_space) {}
    bool advance() override {
      space.release();
      return false;
    }

    HeldSpace& space;
  };

  std::string memory = "....";
  run(2, [&](Member& member) {
    HeldSpace space;
    Party party(member);
    const auto window = attach_held(member, party, space, memory);
    if (member.rank() == 0) {
      EXPECT_TRUE(succeeds(window->put(buffer_of("late"), place_of(memory))));
    } else {
      member.progress_until([&] { return space.held() != 0; });
      EXPECT_TRUE(fails_with(window->detach(memory.data(), error(Code::kMisuse, "in a handler")),
                             Code::kMisuse, "under way"));
      Releaser releaser(space);
      member.lane().tasks().push_back(releaser);
      EXPECT_TRUE(succeeds(window->detach(memory.data())));
      EXPECT_EQ(memory, "late");
    }
    EXPECT_TRUE(succeeds(window->free()));
  });
}

}  // namespace
}  // namespace weft::test
