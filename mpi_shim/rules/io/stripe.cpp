#include "mpi_shim/rules/io/stripe.h"

#include <bit>
#include <cstring>

namespace weft::mpi::io {
namespace {

constexpr std::size_t kWordBits = 64;

OffsetRange span_of_all(std::span<const Patch> patches) {
  OffsetRange span{patches.front().offset, 0};
  for (const Patch& patch : patches) {
    span = {std::min<std::int64_t>(span.begin, patch.offset), std::max<std::int64_t>(span.end, patch.end())};
  }
  return span;
}

// Calls `visit(offset, size)` for each run.
template <class Visit>
void for_each_run_of(std::span<const Patch> patches, Visit visit) {
  for (const Patch& patch : patches) {
    for (std::size_t index = 0; index < patch.count; ++index) {
      visit(patch.offset + index * patch.stride, std::size_t{patch.run_bytes});
    }
  }
}

}  // namespace

void Stripe::write(PosixFile& file, Integer start, std::span<const Patch> patches, const std::byte* packed) {
  const auto end = static_cast<std::size_t>(span_of_all(patches).end);
  const std::span<std::byte> bytes = bytes_.take(end);
  marks_.assign(end / kWordBits + 1, 0);
  for_each_run_of(patches, [&](std::size_t offset, std::size_t size) {
    std::memcpy(bytes.data() + offset, packed, size);
    packed += size;
    mark(offset, offset + size);
  });
  for (std::size_t begin = find(0, true); begin < end;) {
    const std::size_t hole = find(begin, false);
    file.write(start + static_cast<Integer>(begin), bytes.subspan(begin, hole - begin));
    begin = find(hole, true);
  }
}

void Stripe::read(const PosixFile& file, Integer start, std::span<const Patch> patches, std::byte* packed) {
  const OffsetRange span = span_of_all(patches);
  const std::span<std::byte> bytes = bytes_.take(static_cast<std::size_t>(span.end));
  const std::span<std::byte> wanted = bytes.subspan(static_cast<std::size_t>(span.begin));
  // It is short only if the file has shrunk since the ranks looked.
  std::ranges::fill(wanted.subspan(file.read(start + span.begin, wanted)), std::byte{0});
  for_each_run_of(patches, [&](std::size_t offset, std::size_t size) {
    std::memcpy(packed, bytes.data() + offset, size);
    packed += size;
  });
}

void Stripe::mark(std::size_t begin, std::size_t end) {
  while (begin < end) {
    const std::size_t bits = std::min(end - begin, kWordBits - begin % kWordBits);
    marks_[begin / kWordBits] |= ~std::uint64_t{0} >> (kWordBits - bits) << begin % kWordBits;
    begin += bits;
  }
}

std::size_t Stripe::find(std::size_t from, bool is_marked) const {
  for (; from / kWordBits < marks_.size(); from += kWordBits - from % kWordBits) {
    const std::uint64_t word = is_marked ? marks_[from / kWordBits] : ~marks_[from / kWordBits];
    if (const std::uint64_t rest = word >> from % kWordBits; rest != 0) {
      return from + static_cast<std::size_t>(std::countr_zero(rest));
    }
  }
  return from;
}

}  // namespace weft::mpi::io
