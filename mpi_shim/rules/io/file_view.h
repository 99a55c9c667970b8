#pragma once

#include "host/layout/flat_layout.h"
#include "mpi_shim/rules/handle.h"

namespace weft::mpi::io {

// The layout engine walks a file as it walks memory: an address stands for an offset.
inline Integer offset_at(const std::byte* address) {
  return static_cast<Integer>(reinterpret_cast<std::uintptr_t>(address));
}

// The bytes of one access: those of `view` from `first` on.
struct Region {
  std::size_t size() const { return view.size - first; }
  Integer offset_of(std::size_t byte) const;
  // These two are for a region that is not empty.
  Integer begin() const { return offset_of(0); }
  Integer end() const { return is_ordered ? offset_of(size() - 1) + 1 : outer_end; }
  Region front(std::size_t size_bytes) const;
  // How many of its bytes lie before an offset of the file.
  std::size_t size_before(Integer offset) const;

  View view;
  std::size_t first = 0;
  bool is_ordered = true;  // each byte lies after the one before
  Integer outer_end = 0;
  LayoutPtr layout;  // the view's
};

// What a rank sees of a file: copies of a tile, from an offset on. Positions count elementary types.
class FileView {
 public:
  FileView();
  // Rejects the types that the standard forbids. The layouts are those in the file.
  FileView(Integer start, const FlatLayout& etype, LayoutPtr filetype, bool is_writable);

  Integer start() const { return start_; }
  bool is_empty() const { return tile_->size_bytes() == 0; }
  // Rejects a size that is no whole number of elementary types.
  Integer positions_in(std::size_t size_bytes) const;
  // Rejects bytes outside any file.
  Region region(Integer position, std::size_t size_bytes) const;
  // Rejects a region in which copies of the tile must overlap.
  void check_is_writable(const Region& region) const;
  Integer offset_of(Integer position) const { return is_empty() ? start_ : region(position, 1).begin(); }
  // The first position that starts at or after the end of a file.
  Integer end_position(Integer file_bytes) const;

 private:
  Integer start_ = 0;
  std::size_t etype_bytes_ = 1;
  LayoutPtr tile_;
  bool overlaps_itself_ = false;
};

}  // namespace weft::mpi::io
