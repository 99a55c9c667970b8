#include "mpi_shim/rules/io/file_view.h"

#include "host/layout/builders.h"
#include "host/layout/checked.h"
#include "host/layout/cursor.h"
#include "mpi_shim/rules/error.h"

namespace weft::mpi::io {
namespace {

// Of a piece, from its first byte.
struct Order {
  std::int64_t last_start = 0;  // of a run
  std::int64_t end = 0;
  bool decreases = false;
  bool overlaps = false;

  void append(const Order& next, std::int64_t offset) {
    decreases |= next.decreases || offset < last_start;
    overlaps |= next.overlaps || offset < end;
    last_start = offset + next.last_start;
    end = std::max(end, offset + next.end);
  }
};

// It takes one look at each piece, however many runs there are.
Order order_of(const FlatLayout& layout) {
  std::vector<Order> orders;
  for (const Piece& piece : layout.pieces()) {
    Order unit{.end = piece.is_leaf() ? static_cast<std::int64_t>(piece.unit_bytes) : 0};
    for (std::uint32_t child = piece.first_child; child < piece.first_child + piece.children; ++child) {
      unit.append(orders[child], layout.pieces()[child].offset);
    }
    if (piece.count > 1) {
      const std::int64_t reach = static_cast<std::int64_t>(piece.count - 1) * piece.stride;
      unit = {unit.last_start + reach, unit.end + std::max<std::int64_t>(reach, 0),
              unit.decreases || piece.stride < unit.last_start, unit.overlaps || piece.stride < unit.end};
    }
    orders.push_back(unit);
  }
  return orders.back();
}

// The class is the one that other libraries give. True if the type overlaps itself.
bool check_order(const FlatLayout& layout, const char* name, bool is_writable) {
  if (layout.size_bytes() == 0) {
    return false;
  }
  const Order order = order_of(layout);
  if (layout.true_bounds().begin < 0) {
    reject(ErrorClass::kIo, name, " has a negative displacement");
  }
  if (order.decreases) {
    reject(ErrorClass::kIo, name, " has decreasing displacements");
  }
  if (order.overlaps && is_writable) {
    reject(ErrorClass::kIo, name, " overlaps itself, and the file is open for writing");
  }
  return order.overlaps;
}

}  // namespace

Integer Region::offset_of(std::size_t byte) const {
  return offset_at(Cursor(view, first + byte).peek(1).first);
}

Region Region::front(std::size_t size_bytes) const {
  Region part = *this;
  part.view.size = first + size_bytes;
  return part;
}

std::size_t Region::size_before(Integer offset) const {
  std::size_t low = 0;
  for (std::size_t high = size(); low < high;) {
    const std::size_t middle = low + (high - low) / 2;
    if (offset_of(middle) < offset) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

FileView::FileView() : tile_(*bytes_layout(1)) {}

FileView::FileView(Integer start, const FlatLayout& etype, LayoutPtr filetype, bool is_writable)
    : start_(start), etype_bytes_(etype.size_bytes()), tile_(std::move(filetype)) {
  check_not_negative(start, "disp");
  if (etype_bytes_ == 0 && !is_empty()) {
    reject(ErrorClass::kType, "etype has no data");
  }
  etype_bytes_ = std::max<std::size_t>(etype_bytes_, 1);
  if (tile_->size_bytes() % etype_bytes_ != 0) {
    reject(ErrorClass::kType, "filetype has ", tile_->size_bytes(), " bytes, so it is not made of etypes of ",
           etype_bytes_);
  }
  check_order(etype, "etype", is_writable);
  overlaps_itself_ = check_order(*tile_, "filetype", is_writable);
}

Integer FileView::positions_in(std::size_t size_bytes) const {
  if (size_bytes % etype_bytes_ != 0) {
    reject(ErrorClass::kType, "the data has ", size_bytes,
           " bytes, so it is not made of the view's etypes of ", etype_bytes_);
  }
  return static_cast<Integer>(size_bytes / etype_bytes_);
}

Region FileView::region(Integer position, std::size_t size_bytes) const {
  check_not_negative(position, "offset");
  if (size_bytes == 0 || is_empty()) {
    return {};
  }
  Checked checked;
  const auto first = static_cast<std::size_t>(checked.multiply(position, etype_bytes_));
  const auto end = static_cast<std::size_t>(checked.add(first, size_bytes));
  const std::size_t tiles = checked.overflowed() ? 0 : divide_up(end, tile_->size_bytes());
  Result<OffsetRange> span = span_of(*tile_, tiles);
  const Integer outer_end = span.ok() ? checked.add(start_, span->end) : 0;
  if (!span.ok() || checked.overflowed()) {
    reject_value(ErrorClass::kArg, "offset", position, "from which ", size_bytes,
                 " bytes lie beyond any file");
  }
  if (tiles > 1 && tile_->extent() <= 0) {
    reject(ErrorClass::kIo, "the access goes past the first filetype, whose extent is ", tile_->extent());
  }
  Region made{view_of(displace(nullptr, start_), *tile_, tiles), first};
  made.view.size = end;
  made.is_ordered = !overlaps_itself_ && (tiles == 1 || tile_->extent() >= tile_->true_bounds().length());
  made.outer_end = outer_end;
  made.layout = tile_;
  return made;
}

void FileView::check_is_writable(const Region& region) const {
  if (region.view.size > tile_->size_bytes() && tile_->extent() < static_cast<Integer>(tile_->size_bytes())) {
    reject(ErrorClass::kIo, "copies of filetype overlap: it has ", tile_->size_bytes(),
           " bytes in an extent of ", tile_->extent());
  }
}

Integer FileView::end_position(Integer file_bytes) const {
  if (is_empty() || file_bytes <= start_) {
    return 0;
  }
  const Integer tiles = tile_->extent() > 0 ? (file_bytes - start_) / tile_->extent() + 1 : 1;
  Checked checked;
  const auto size_bytes = static_cast<std::size_t>(checked.multiply(tiles, tile_->size_bytes()));
  const Region all = region(0, checked.overflowed() ? SIZE_MAX : size_bytes);
  return static_cast<Integer>(divide_up(all.size_before(file_bytes), etype_bytes_));
}

}  // namespace weft::mpi::io
