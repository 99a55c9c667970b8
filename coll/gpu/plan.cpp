#include "coll/gpu/plan.h"

#include <algorithm>
#include <bit>

#include "host/base/bytes.h"

namespace weft::coll::gpu {
namespace {

constexpr std::size_t kBlockBytes = kBlockThreads * kVectorBytes;
// CUDA packs smaller allocations into one page of this size, and exporting one would expose the others.
constexpr std::size_t kGpuPageBytes = 2 * kMiB;

}  // namespace

Limits Limits::from(const Settings& settings) {
  return {.one_shot_bytes = static_cast<std::size_t>(settings.gpu_one_shot_bytes),
          .round_bytes = static_cast<std::size_t>(settings.gpu_round_bytes),
          .blocks = static_cast<int>(settings.gpu_blocks),
          .spins_on_a_shared_gpu = settings.gpu_shared_spin != 0};
}

Planner::Planner(const Limits& limits, int ranks, int multiprocessors)
    : ranks_(ranks),
      blocks_(std::min({limits.blocks, multiprocessors, kMaxBlocks})),
      one_shot_bytes_(std::min(limits.one_shot_bytes, blocks_ * kBlockBytes)) {
  const std::size_t packet_bytes = round_up(limits.one_shot_bytes, kBlockBytes);
  const std::size_t box_bytes = round_up(limits.round_bytes, kMaxRanks * kMaxBlocks * kVectorBytes);
  layout_.packet_vectors = packet_bytes / kVectorBytes;
  layout_.slot_vectors = std::bit_floor(box_bytes / kVectorBytes / (blocks_ * ranks_));
  // Two parities, and packets are half epoch.
  layout_.inbox_offset = sizeof(Control) + packet_bytes * kMaxRanks * 2 * 2;
  layout_.outbox_offset = layout_.inbox_offset + box_bytes;
  layout_.size_bytes = round_up(layout_.outbox_offset + box_bytes, kGpuPageBytes);
}

Plan Planner::plan(std::size_t size_bytes) const {
  if (size_bytes <= one_shot_bytes_) {
    return {.algorithm = Algorithm::kOneShot,
            .blocks = static_cast<unsigned int>(divide_up(size_bytes, kBlockBytes)),
            .steps = 2};
  }
  // Spread the buffer over all blocks, but keep a chunk long enough for a warp's access.
  constexpr std::size_t kWarpThreads = 32;
  const std::size_t vectors = divide_up(size_bytes, kVectorBytes);
  const std::size_t even_share = std::max(divide_up(vectors, blocks_ * ranks_), kWarpThreads);
  const std::size_t chunk_vectors = std::min(std::bit_ceil(even_share), layout_.slot_vectors);
  const std::size_t stretches = divide_up(vectors, chunk_vectors * ranks_);
  const std::size_t blocks = std::min(stretches, blocks_);
  return {.algorithm = Algorithm::kTwoShot,
          .blocks = static_cast<unsigned int>(blocks),
          .steps = static_cast<std::uint32_t>(2 * divide_up(stretches, blocks) + 1),
          .chunk_shift = static_cast<std::uint32_t>(std::countr_zero(chunk_vectors))};
}

bool has_kernel(Reduction reduction) {
  if (reduction.type <= ElementType::kUint64) {
    return reduction.op <= Operator::kBitwiseXor;
  }
  return reduction.type <= ElementType::kDouble && reduction.op <= Operator::kMax;
}

}  // namespace weft::coll::gpu
