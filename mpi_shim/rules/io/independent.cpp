#include <cstring>

#include "host/layout/cursor.h"
#include "mpi_shim/rules/io/transfer.h"

namespace weft::mpi::io {
namespace {

// Reading over a gap this short costs less than another system call.
constexpr Integer kLongestSievedBytes = 16 * kKiB;
constexpr Integer kSieveBytes = 512 * kKiB;

struct Extent {
  Integer end() const { return offset + static_cast<Integer>(size); }

  Integer offset = 0;
  std::size_t size = 0;
};

// Runs that touch count as one.
Extent next_extent(Cursor& cursor, std::size_t most_bytes) {
  Extent extent{offset_at(cursor.peek(1).first)};
  while (extent.size < most_bytes && offset_at(cursor.peek(1).first) == extent.end()) {
    extent.size += cursor.next_run(most_bytes - extent.size).size();
  }
  return extent;
}

void write_piece(PosixFile& file, Cursor& cursor, Bytes from) {
  while (!from.empty()) {
    const Extent extent = next_extent(cursor, from.size());
    file.write(extent.offset, from.first(extent.size));
    from = from.subspan(extent.size);
  }
}

// Reads short runs that lie close together in one call (data sieving: Thakur, Gropp and Lusk, 1999).
class SievingReader {
 public:
  SievingReader(const PosixFile& file, Integer end) : file_(file), end_(end) {}

  std::size_t read_piece(Cursor& cursor, std::span<std::byte> to) {
    std::size_t done = 0;
    while (done < to.size()) {
      const Extent extent = next_extent(cursor, to.size() - done);
      if (!holds(extent) && cursor.remaining() != 0 &&
          offset_at(cursor.peek(1).first) - extent.offset <= kLongestSievedBytes) {
        const std::span<std::byte> room =
            room_.take(static_cast<std::size_t>(std::min(kSieveBytes, end_ - extent.offset)));
        held_ = {extent.offset, file_.read(extent.offset, room)};
        data_ = room.data();
      }
      const std::size_t got = read(extent, to.subspan(done, extent.size));
      done += got;
      if (got < extent.size) {
        break;
      }
    }
    return done;
  }

 private:
  bool holds(const Extent& extent) const {
    return extent.offset >= held_.offset && extent.end() <= held_.end();
  }

  std::size_t read(const Extent& extent, std::span<std::byte> to) const {
    if (!holds(extent)) {
      return file_.read(extent.offset, to);
    }
    std::memcpy(to.data(), data_ + (extent.offset - held_.offset), extent.size);
    return extent.size;
  }

  const PosixFile& file_;
  Integer end_;
  Room room_;
  Extent held_;
  const std::byte* data_ = nullptr;
};

}  // namespace

std::size_t move_alone(const Transfer& transfer) {
  const auto& [file, direction, region, payload] = transfer;
  if (region.size() == 0) {
    return 0;
  }
  std::optional<PosixFile::Lock> lock;
  if (file.is_atomic) {
    const CallbackScope unlocked;
    lock.emplace(file.posix, region.is_ordered ? region.begin() : 0, region.end(),
                 direction == Direction::kWrite);
  }
  Cursor cursor(region.view, region.first);
  SievingReader reader(file.posix, region.end());
  for (std::size_t done = 0; done < region.size(); done += payload.piece_bytes()) {
    const std::size_t size_bytes = std::min(payload.piece_bytes(), region.size() - done);
    if (direction == Direction::kWrite) {
      const Bytes piece = payload.load(done, size_bytes);
      const CallbackScope unlocked;
      write_piece(file.posix, cursor, piece);
      continue;
    }
    std::span<std::byte> piece = payload.room(done, size_bytes);
    {
      const CallbackScope unlocked;
      piece = piece.first(reader.read_piece(cursor, piece));
    }
    payload.store(done, piece);
    if (piece.size() < size_bytes) {
      return done + piece.size();
    }
  }
  return region.size();
}

}  // namespace weft::mpi::io
