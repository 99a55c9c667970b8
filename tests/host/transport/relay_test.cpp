// Messages whose ends lie in a memory space.

#include <array>

#include "host/layout/builders.h"
#include "host/layout/pack.h"
#include "tests/host/transport/suite.h"
#include "tests/support/far_space.h"

namespace weft::test {
namespace {

using Link = FarSpace::Link;

// Many slots, and more than one message of the test network's.
constexpr std::size_t kPipelinedBytes = 40'005;

enum class Shape { kContiguous, kStrided, kIrregular };

LayoutPtr layout_of(Shape shape) {
  LayoutPtr byte = *bytes_layout(1);
  if (shape == Shape::kContiguous) {
    return byte;
  }
  if (shape == Shape::kStrided) {
    return *resized_layout(**indexed_layout(*byte, std::array{LayoutBlock{2, 5}}), 0, 8);
  }
  // Too many pieces to travel with an offer.
  std::vector<LayoutBlock> blocks;
  for (std::int64_t index = 0; index < 200; ++index) {
    blocks.push_back({index * 4, static_cast<std::size_t>(1 + index * index % 7 % 3)});
  }
  return *indexed_layout(*byte, blocks);
}

// Memory of one shape, on the host or in a space.
class Array {
 public:
  Array(std::size_t size_bytes, Shape shape, FarSpace* space)
      : layout_(layout_of(shape)),
        storage_(3 * size_bytes + 1000, '-'),
        view_(view_of(storage_.data(), *layout_, size_bytes)),
        space_(space) {
    view_.size = size_bytes;
  }
  Array(const Array&) = delete;

  View view() const {
    View view = view_;
    view.space = space_;
    return view;
  }

  void write(std::string packed) {
    disguise(packed);
    unpack(view_, 0, bytes_of_text(packed));
  }

  std::string read() const {
    std::string packed(view_.size, '\0');
    pack(view_, 0, std::as_writable_bytes(std::span(packed)));
    disguise(packed);
    return packed;
  }

 private:
  void disguise(std::string& bytes) const {
    if (space_ != nullptr) {
      FarSpace::invert(buffer_of(bytes));
    }
  }

  LayoutPtr layout_;
  std::string storage_;
  View view_;
  FarSpace* space_;
};

// A job of two whose spaces outlive its lanes.
class Pair {
 public:
  explicit Pair(Link link) : spaces_{FarSpace(link, 1), FarSpace(link, 2)} {}
  ~Pair() {
    for (const FarSpace& space : spaces_) {
      EXPECT_TRUE(space.is_idle() || &space == abandoned);
    }
  }

  FarSpace& join(Member& member) {
    FarSpace& space = at(member.rank());
    space.join(member.lane().tasks());
    return space;
  }
  FarSpace& at(int rank) { return spaces_[static_cast<std::size_t>(rank)]; }

  const FarSpace* abandoned = nullptr;

 private:
  std::array<FarSpace, 2> spaces_;
};

Status send_view(Member& member, int destination, int tag, const View& payload) {
  SendRequest request;
  request.mark_attended();
  member.messenger().send(member.world(), destination, tag, payload, request);
  return member.lane().wait(request);
}

Status receive_view(Member& member, int source, int tag, const View& buffer) {
  ReceiveRequest request;
  member.messenger().receive(member.world(), source, tag, buffer, request);
  return member.lane().wait(request);
}

// Both ranks send at once, to `partner`, which may be the rank itself.
void swap(Member& member, int partner, Array& sent, const Array& received, std::uint64_t seed) {
  const std::size_t size_bytes = sent.view().size;
  sent.write(pattern(size_bytes, 2 * seed + static_cast<std::uint64_t>(member.rank())));
  ReceiveRequest request;
  member.messenger().receive(member.world(), partner, 0, received.view(), request);
  member.meet();
  EXPECT_TRUE(succeeds(send_view(member, partner, 0, sent.view())));
  EXPECT_TRUE(succeeds(member.lane().wait(request)));
  member.meet();
  EXPECT_TRUE(received.read() == pattern(size_bytes, 2 * seed + static_cast<std::uint64_t>(partner)));
}

TEST_P(EveryTransport, MessagesPassBetweenAnySpacesAndLayouts) {
  for (const Link link :
       {Link::kNoSharing, Link::kWorking, Link::kDepotOnly, Link::kCannotMap, Link::kLosesWrites}) {
    Pair pair(link);
    run(2, [&](Member& member) {
      FarSpace& space = pair.join(member);
      std::mt19937_64 common(member.seed() + static_cast<std::uint64_t>(link));
      std::mt19937_64 own(common() + static_cast<std::uint64_t>(member.rank()));
      for (std::uint64_t round = 0; round < 16; ++round) {
        SCOPED_TRACE(concat("link ", static_cast<int>(link), ", round ", round));
        const std::size_t size_bytes = std::array<std::size_t, 4>{1, 1500, kPipelinedBytes, 0}[round % 4];
        const int partner = common() % 4 == 0 ? member.rank() : 1 - member.rank();
        Array sent(size_bytes, static_cast<Shape>(own() % 3), own() % 3 == 0 ? nullptr : &space);
        const Array received(size_bytes, static_cast<Shape>(own() % 3), own() % 3 == 0 ? nullptr : &space);
        swap(member, partner, sent, received, round);
      }
    });
  }
}

TEST_P(EveryTransport, NeighboursCopyOnceOrThroughTheDepot) {
  for (const Link link : {Link::kWorking, Link::kDepotOnly}) {
    Pair pair(link);
    run(2, [&](Member& member) {
      FarSpace& space = pair.join(member);
      const int partner = 1 - member.rank();
      Array sent(2 * FarSpace::kSlotBytes, Shape::kStrided, &space);
      const Array received(2 * FarSpace::kSlotBytes, Shape::kIrregular, &space);
      swap(member, partner, sent, received, 1);
      const std::size_t copies = space.copies();
      const std::size_t bytes_through_host = space.bytes_through_host();
      swap(member, partner, sent, received, 2);
      const bool is_near = member.lane().is_neighbour(member.peer(partner));
      EXPECT_EQ(space.bytes_through_host() - bytes_through_host, is_near ? 0 : 4 * FarSpace::kSlotBytes);
      if (is_near) {
        EXPECT_EQ(space.copies() - copies, link == Link::kWorking ? 1U : 4U);
      }
    });
  }
}

TEST_P(EveryTransport, SmallSendsFromASpaceNeedNoReceiveAndKeepTheirOrder) {
  Pair pair(Link::kWorking);
  run(2, [&](Member& member) {
    FarSpace& space = pair.join(member);
    const int partner = 1 - member.rank();
    Array message(100, Shape::kStrided, &space);
    std::array<SendRequest, 2> requests;
    message.write(pattern(100, 0));
    const std::string from_host = pattern(100, 1);
    member.messenger().send(member.world(), partner, 0, message.view(), requests[0]);
    member.messenger().send(member.world(), partner, 0, buffer_of(from_host), requests[1]);
    for (SendRequest& request : requests) {
      EXPECT_TRUE(succeeds(member.lane().wait(request)));
    }
    member.meet();
    message.write(pattern(100, 2));
    EXPECT_TRUE(succeeds(send_view(member, partner, 0, message.view())));
    member.meet();
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
      EXPECT_TRUE(succeeds(receive_view(member, partner, 0, message.view())));
      EXPECT_TRUE(message.read() == pattern(100, seed));
    }
  });
}

TEST_P(EveryTransport, ASendFromASpaceCanBeCancelled) {
  Pair pair(Link::kWorking);
  run(2, [&](Member& member) {
    const Array message(100, Shape::kContiguous, &pair.join(member));
    SendRequest request;
    member.messenger().send(member.world(), 1 - member.rank(), 0, message.view(), request);
    member.messenger().cancel(request);
    EXPECT_TRUE(succeeds(member.lane().wait(request)));
    // On a slow machine a neighbour may have absorbed it first.
    EXPECT_TRUE(request.cancelled() || member.lane().is_neighbour(member.peer(1 - member.rank())));
    member.meet();
  });
}

TEST_P(EveryTransport, AMessageTooLongForASpaceFillsTheBuffer) {
  Pair pair(Link::kWorking);
  run(2, [&](Member& member) {
    Array array(member.rank() == 0 ? kPipelinedBytes : 5000, Shape::kStrided, &pair.join(member));
    if (member.rank() == 0) {
      array.write(pattern(kPipelinedBytes, 1));
      EXPECT_TRUE(succeeds(send_view(member, 1, 0, array.view())));
    } else {
      EXPECT_TRUE(fails_with(receive_view(member, 0, 0, array.view()), Code::kTruncated));
      EXPECT_TRUE(array.read() == pattern(5000, 1));
    }
  });
}

TEST_P(EveryTransport, AFailedCopyFailsTheMessageAtBothEndsAndNoOther) {
  for (const int faulty : {0, 1}) {
    for (const std::size_t spared : {0, 1, 2, 6}) {
      Pair pair(Link::kDepotOnly);
      run(2, [&](Member& member) {
        FarSpace& space = pair.join(member);
        Array array(kPipelinedBytes, Shape::kContiguous, &space);
        if (member.rank() == faulty) {
          space.fail_copies(spared);
        }
        const Status status = member.rank() == 0 ? send_view(member, 1, 0, array.view())
                                                 : receive_view(member, 0, 0, array.view());
        EXPECT_TRUE(fails_with(status, Code::kSystem, "the far copy failed"));
        space.fail_copies(SIZE_MAX);
        swap(member, 1 - member.rank(), array, Array(kPipelinedBytes, Shape::kStrided, &space), 1);
      });
    }
  }
}

TEST_P(EveryTransport, ADeathAtAnyStageEndsATransferBetweenSpaces) {
  for (std::size_t stage = 0; stage < 12; ++stage) {
    const int victim = static_cast<int>(stage % 2);
    Pair pair(stage % 4 < 2 ? Link::kDepotOnly : Link::kNoSharing);
    pair.abandoned = &pair.at(victim);
    // The survivor may still read these.
    const std::array<Array, 2> arrays{Array(kPipelinedBytes, Shape::kStrided, &pair.at(0)),
                                      Array(kPipelinedBytes, Shape::kStrided, &pair.at(1))};
    run(2, [&](Member& member) {
      FarSpace& space = pair.join(member);
      SendRequest send;
      ReceiveRequest receive;
      Request& request = member.rank() == 0 ? static_cast<Request&>(send) : receive;
      if (member.rank() == 0) {
        member.messenger().send(member.world(), 1, 0, arrays[0].view(), send);
      } else {
        member.messenger().receive(member.world(), 0, 0, arrays[1].view(), receive);
      }
      if (member.rank() == victim) {
        const std::size_t copies = space.sharing() != nullptr ? stage / 2 : stage / 8;
        member.progress_until([&] { return space.copies() >= copies; });
        member.die();
      } else if (const Status status = member.lane().wait(request); !status.ok() || victim == 0) {
        EXPECT_TRUE(fails_with(status, Code::kPeerDied));
      }
    });
  }
}

}  // namespace
}  // namespace weft::test
