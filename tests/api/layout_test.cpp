#include <cstdint>
#include <numeric>
#include <vector>

#include "tests/api/world.h"

namespace weft::test {
namespace {

using Picked = std::vector<std::uint8_t>;

// The offsets of a layout's bytes, found by packing memory in which each byte holds its offset.
Picked picked_by(const Layout& layout) {
  Picked memory(256);
  std::iota(memory.begin(), memory.end(), 0);
  const auto packed = to_receive(Picked(layout.size_bytes()));
  layout.pack(to_send(memory).data(), std::as_writable_bytes(std::span(packed.data(), packed.size())));
  return packed.read();
}

TEST(PublicLayouts, PickTheirBytesInOrder) {
  const Layout ends = Layout::indexed({{3, 1}, {0, 1}});
  const std::ptrdiff_t places[] = {20, 10};
  EXPECT_EQ(picked_by(Layout::of<std::uint16_t>(2)), (Picked{0, 1, 2, 3}));
  EXPECT_EQ(picked_by(Layout::strided(2, 2, 10)), (Picked{0, 1, 10, 11}));
  EXPECT_EQ(picked_by(Layout::strided({{2, 100}, {3, 10}}, 1)), (Picked{0, 10, 20, 100, 110, 120}));
  EXPECT_EQ(picked_by(ends.repeated(2)), (Picked{3, 0, 7, 4}));
  EXPECT_EQ(picked_by(ends.with_extent(1).repeated(2)), (Picked{3, 0, 4, 1}));
  EXPECT_EQ(picked_by(ends.repeated_at(places)), (Picked{23, 20, 13, 10}));
  EXPECT_EQ(picked_by(Layout::nested({{50, ends.repeated(2, -10)}, {1, Layout::contiguous(1)}})),
            (Picked{53, 50, 43, 40, 1}));
  EXPECT_EQ(picked_by(Layout::strided(0, 8, 8)), Picked{});
}

TEST(PublicLayouts, KnowTheirBoundsAndUnpackFromAnyByte) {
  const Layout backwards = Layout::strided(3, 2, -3);
  EXPECT_EQ(backwards.begin_offset(), -6);
  EXPECT_EQ(backwards.end_offset(), 2);
  EXPECT_EQ(backwards.extent_bytes(), 8);
  const auto memory = to_receive(Picked(8));
  const auto data = to_send(Picked{1, 2, 3, 4});
  backwards.unpack(memory.data() + 6, std::as_bytes(std::span(data.data(), data.size())), 1);
  EXPECT_EQ(memory.read(), (Picked{4, 0, 0, 2, 3, 0, 0, 1}));
}

TEST(PublicLayouts, RefuseBadArguments) {
  std::byte bytes[4];
  EXPECT_TRUE(
      throws(Error::Kind::kInvalidArgument, "Layout::strided: ", [] { Layout::strided(SIZE_MAX, 8, 16); }));
  EXPECT_TRUE(throws(Error::Kind::kInvalidArgument, "63 bits", [] { Layout::of<double>(SIZE_MAX / 8 + 2); }));
  EXPECT_TRUE(throws(Error::Kind::kOutOfRange, "Layout::pack: 4 bytes from byte 1 lie outside a layout of 4",
                     [&] { Layout::contiguous(4).pack(bytes, bytes, 1); }));
  EXPECT_TRUE(
      throws(Error::Kind::kInvalidArgument, "null", [&] { Layout::contiguous(4).unpack(nullptr, bytes); }));
}

}  // namespace
}  // namespace weft::test
