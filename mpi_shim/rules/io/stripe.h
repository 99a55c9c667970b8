#pragma once

#include <vector>

#include "mpi_shim/rules/io/payload.h"
#include "mpi_shim/rules/io/posix_file.h"

namespace weft::mpi::io {

// Evenly spaced runs within a stripe.
struct Patch {
  std::uint32_t end() const { return offset + (count - 1) * stride + run_bytes; }

  std::uint32_t offset = 0;
  std::uint32_t run_bytes = 0;
  std::uint32_t count = 1;
  std::uint32_t stride = 0;
};

// An aggregator's copy of one stretch of a file. The data of a list of patches is packed in their order.
class Stripe {
 public:
  // One call for each stretch without a hole.
  void write(PosixFile& file, Integer start, std::span<const Patch> patches, const std::byte* packed);
  void read(const PosixFile& file, Integer start, std::span<const Patch> patches, std::byte* packed);

 private:
  void mark(std::size_t begin, std::size_t end);
  // The first byte from `from` on that is marked, or that is not.
  std::size_t find(std::size_t from, bool is_marked) const;

  Room bytes_;
  std::vector<std::uint64_t> marks_;  // a bit for each byte
};

}  // namespace weft::mpi::io
