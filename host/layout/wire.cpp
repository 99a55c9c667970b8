// Every number takes seven bits a byte, lowest first, and a signed one has its sign in the lowest bit.
//
//   layout = lower bound, extent, number of lists, list..., root's offset, root
//   list   = number of pieces, piece, (offset, piece)...
//   piece  = count, [stride, if the count is above 1], (0, bytes of a run | 1 + number of an earlier list)

#include "host/layout/wire.h"

#include <algorithm>
#include <limits>

#include "host/layout/checked.h"

namespace weft {
namespace {

constexpr std::uint64_t kDigitMask = 0x7f;
constexpr std::uint64_t kMoreDigits = 0x80;

class Encoder {
 public:
  std::vector<std::byte> encode(const FlatLayout& layout) {
    const std::span<const Piece> pieces = layout.pieces().first(layout.pieces().size() - 1);
    for (std::size_t index = 0; index < pieces.size(); ++index) {
      if (pieces[index].packed_offset == 0) {
        list_starts_.push_back(index);
      }
    }
    write_signed(layout.lower_bound());
    write_signed(layout.extent());
    write(list_starts_.size());
    list_starts_.push_back(pieces.size());
    for (std::size_t list = 0; list + 1 < list_starts_.size(); ++list) {
      write_list(pieces.subspan(list_starts_[list], list_starts_[list + 1] - list_starts_[list]));
    }
    write_signed(layout.root().offset);
    write_piece(layout.root());
    return std::move(bytes_);
  }

 private:
  void write(std::uint64_t number) {
    for (; number > kDigitMask; number >>= 7) {
      bytes_.push_back(static_cast<std::byte>((number & kDigitMask) | kMoreDigits));
    }
    bytes_.push_back(static_cast<std::byte>(number));
  }

  void write_signed(std::int64_t number) {
    const std::uint64_t doubled = static_cast<std::uint64_t>(number) << 1;
    write(number < 0 ? ~doubled : doubled);
  }

  void write_list(std::span<const Piece> list) {
    write(list.size());
    write_piece(list.front());
    for (const Piece& piece : list.subspan(1)) {
      write_signed(piece.offset);
      write_piece(piece);
    }
  }

  void write_piece(const Piece& piece) {
    write(piece.count);
    if (piece.count > 1) {
      write_signed(piece.stride);
    }
    if (piece.is_leaf()) {
      write(0);
      write(piece.unit_bytes);
    } else {
      const auto list = std::lower_bound(list_starts_.begin(), list_starts_.end(), piece.first_child);
      write(1 + (list - list_starts_.begin()));
    }
  }

  std::vector<std::byte> bytes_;
  std::vector<std::size_t> list_starts_;
};

class Decoder {
 public:
  explicit Decoder(Bytes bytes) : rest_(bytes) {}

  Result<LayoutPtr> decode() {
    const std::int64_t lower_bound = read_signed();
    const OffsetRange bounds{lower_bound, checked_.add(lower_bound, read_signed())};
    for (std::uint64_t lists = read(); lists != 0 && fault_ == nullptr; --lists) {
      read_list();
    }
    const Measured root = read_piece(read_signed());
    if (root.piece.unit_bytes == 0) {
      require(root.piece == Piece{}, "an empty layout has a shape");
    }
    require(rest_.empty(), "bytes follow its end");
    if (fault_ != nullptr) {
      return error(Code::kInvalidArgument, "the layout is malformed: ", fault_);
    }
    pieces_.push_back(root.piece);
    return LayoutPtr(std::make_shared<FlatLayout>(std::move(pieces_), bounds, root.span));
  }

 private:
  struct Measured {
    Piece piece;
    OffsetRange span;
  };

  // Keeps the first fault. Reading may go on after it, and gives zeros at the end of the bytes.
  bool require(bool condition, const char* fault) {
    if (!condition && fault_ == nullptr) {
      fault_ = fault;
    }
    return condition;
  }

  std::uint64_t read() {
    std::uint64_t number = 0;
    for (int shift = 0;
         require(!rest_.empty(), "it ends early") && require(shift < 64, "a number is too long");
         shift += 7) {
      const auto digit = static_cast<std::uint64_t>(rest_.front());
      rest_ = rest_.subspan(1);
      number |= (digit & kDigitMask) << shift;
      if ((digit & kMoreDigits) == 0) {
        return number;
      }
    }
    return 0;
  }

  std::int64_t read_signed() {
    const std::uint64_t number = read();
    return static_cast<std::int64_t>((number & 1) != 0 ? ~(number >> 1) : number >> 1);
  }

  void read_list() {
    const std::uint64_t length = read();
    require(length != 0, "a list is empty");
    require(length < std::numeric_limits<std::uint32_t>::max() - pieces_.size(), "it has too many pieces");
    Measured list{{.first_child = static_cast<std::uint32_t>(pieces_.size()),
                   .children = static_cast<std::uint32_t>(length)}};
    for (std::uint64_t index = 0; index < length && fault_ == nullptr; ++index) {
      Measured next = read_piece(index == 0 ? 0 : read_signed());
      require(next.piece.unit_bytes != 0, "a run is empty");
      // A chain of such lists would make a walk take many steps for each byte.
      require(length > 1 || next.piece.count > 1, "a list has only one unit");
      next.piece.packed_offset = list.piece.unit_bytes;
      list.piece.unit_bytes = checked_.add(list.piece.unit_bytes, next.piece.size_bytes());
      list.span = checked_.join(list.span, next.span);
      pieces_.push_back(next.piece);
    }
    lists_.push_back(list);
  }

  Measured read_piece(std::int64_t offset) {
    const std::uint64_t count = read();
    require(count != 0, "a count is zero");
    const std::int64_t stride = count > 1 ? read_signed() : 0;
    Measured result;
    if (const std::uint64_t list = read(); list == 0) {
      result.piece.unit_bytes = read();
      result.span.end = checked_.add(0, result.piece.unit_bytes);
    } else if (require(list <= lists_.size(), "a piece names a list that does not precede it")) {
      result = lists_[list - 1];
    }
    result.piece.offset = offset;
    result.piece.count = count;
    result.piece.stride = stride;
    result.span = checked_.spread(result.span, offset, count, stride);
    checked_.multiply(count, result.piece.unit_bytes);
    require(!checked_.overflowed(), "its size or bounds do not fit in 63 bits");
    return result;
  }

  Bytes rest_;
  const char* fault_ = nullptr;
  Checked checked_;
  std::vector<Piece> pieces_;
  std::vector<Measured> lists_;
};

}  // namespace

std::vector<std::byte> encode_layout(const FlatLayout& layout) {
  return Encoder().encode(layout);
}

Result<LayoutPtr> decode_layout(Bytes bytes) {
  return Decoder(bytes).decode();
}

}  // namespace weft
