// What is timed, and who takes part.
#pragma once

#include <cstddef>
#include <cstdint>

namespace weft::bench::on_stream {

enum class Kind : std::uint8_t { kAllreduce, kReduceScatter, kAllgather, kBroadcast, kAlltoall, kCopy };

// A collective on floats. Reductions are sums, and the root is rank 0.
struct Row {
  Kind kind = Kind::kAllreduce;
  std::size_t size_bytes = 0;  // of a rank's larger buffer, before it is cut to whole shares
  bool is_in_graph = false;

  std::size_t share(int ranks) const { return size_bytes / sizeof(float) / static_cast<std::size_t>(ranks); }
  std::size_t whole(int ranks) const { return share(ranks) * static_cast<std::size_t>(ranks); }
  std::size_t input_count(int ranks) const { return kind == Kind::kAllgather ? share(ranks) : whole(ranks); }
  std::size_t output_count(int ranks) const {
    return kind == Kind::kReduceScatter ? share(ranks) : whole(ranks);
  }
};

// Processes with a GPU each, or images of one process on one GPU.
struct Crew {
  int process = 0;
  int processes = 1;
  int local_images = 1;

  int ranks() const { return processes * local_images; }
  int rank_of(int local_image) const { return process * local_images + local_image; }
};

enum class Library : std::uint8_t { kWeft, kWeftRegistered, kNccl, kCopy };

}  // namespace weft::bench::on_stream
