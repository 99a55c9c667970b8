#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "host/base/descriptor.h"
#include "host/base/status.h"

namespace weft::shm {

// How a neighbour asks for a segment. The id is random, and only the job's ranks learn it.
struct SegmentHandle {
  std::uint64_t id = 0;
  std::uint64_t size_bytes = 0;
  std::int64_t descriptor = -1;  // in the creator
};

// Mapped shared memory that starts zeroed. It has no name in any file system, so it does not count against
// /dev/shm, and it goes with the last process that has it, however that ends.
class Segment {
 public:
  Segment() = default;

  static Result<Descriptor> create_file(std::uint64_t id, std::size_t size_bytes);
  // Empty if the system forbids it, or the process does not have that segment.
  static Descriptor open_file_of(int pid, const SegmentHandle& handle);
  static Result<Segment> map(const Descriptor& file, std::size_t size_bytes);

  std::byte* data() const { return mapping_.get(); }

 private:
  struct Unmapper {
    std::size_t size_bytes;
    void operator()(std::byte* address) const;
  };

  std::unique_ptr<std::byte, Unmapper> mapping_{nullptr, Unmapper{0}};
};

// Takes the page faults of a range now, in one call, where the kernel can.
void populate(std::byte* start, std::size_t size_bytes);

}  // namespace weft::shm
