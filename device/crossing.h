#pragma once

#include <list>
#include <vector>

#include "host/memory/memory_space.h"

namespace weft::device {

// Copies data with gaps between two GPUs of this process. Neither's kernels need reach the other's memory,
// and to enable peer access would change what the program's own calls return. So one GPU packs a piece into
// host memory, and the other unpacks it.
class Crossings {
 public:
  Crossings(MemorySpace& space, std::size_t piece_bytes) : space_(space), piece_bytes_(piece_bytes) {}

  void start(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion);

 private:
  struct Crossing final : Completion {
    void complete(Status status) override;
    void copy_next();

    Crossings* owner = nullptr;
    std::list<Crossing>::iterator place;
    Spot to;
    Spot from;
    std::size_t left_bytes = 0;
    Completion* completion = nullptr;
    std::vector<std::byte> piece;
    bool piece_is_full = false;
  };

  MemorySpace& space_;
  std::size_t piece_bytes_;
  std::list<Crossing> crossings_;
};

}  // namespace weft::device
