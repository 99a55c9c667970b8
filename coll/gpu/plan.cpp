#include "coll/gpu/plan.h"

#include <algorithm>
#include <array>
#include <bit>

#include "coll/gpu/switch/operation.h"
#include "host/base/bytes.h"

namespace weft::coll::gpu {
namespace {

constexpr std::size_t kBlockBytes = kBlockThreads * kVectorBytes;
constexpr std::size_t kWarpThreads = 32;
// CUDA packs smaller allocations into one page of this size, and exporting one would expose the others.
constexpr std::size_t kGpuPageBytes = 2 * kMiB;

// What a block does in one round of an algorithm.
struct Round {
  std::size_t chunks = 1;
  std::size_t least_chunk_vectors = 4 * kWarpThreads;
  std::size_t most_chunk_vectors = 0;
  std::size_t steps = 1;
};

Round round_of(Algorithm algorithm, Collective::Kind kind, std::size_t ranks, std::size_t slot_vectors) {
  switch (algorithm) {
    case Algorithm::kPackets:
      return {.least_chunk_vectors = kBlockThreads, .most_chunk_vectors = kBlockThreads};
    case Algorithm::kOneShot:
      return {.most_chunk_vectors = slot_vectors};
    case Algorithm::kTwoShot:
      return {.chunks = has_root(kind) ? ranks - 1 : ranks, .most_chunk_vectors = slot_vectors, .steps = 2};
    case Algorithm::kSwitch:
      return {.chunks = is_divided(kind) ? ranks : 1, .most_chunk_vectors = slot_vectors, .steps = 2};
    case Algorithm::kDirect:
      return {.most_chunk_vectors = 8 * kBlockThreads};
    default:
      return {.chunks = ranks,
              .most_chunk_vectors = std::bit_floor(slot_vectors * ranks),
              .steps = 2 * (ranks - 1)};
  }
}

}  // namespace

std::string_view path_name(Algorithm algorithm, bool is_stepwise) {
  constexpr std::array<std::string_view, kAlgorithmCount> kNames{"GPU kernel, packets (shared GPU)",
                                                                 "GPU kernel, one-shot (shared GPU)",
                                                                 "GPU kernel, two-shot (shared GPU)",
                                                                 "GPU kernel, ring (shared GPU)",
                                                                 "GPU kernel, switch",
                                                                 "GPU kernel, direct (shared GPU)",
                                                                 "GPU kernel, fused packets (shared GPU)"};
  const std::string_view name = kNames[static_cast<std::size_t>(algorithm)];
  return is_stepwise ? name : name.substr(0, name.find(" ("));
}

Limits Limits::from(const Settings& settings) {
  const auto named = static_cast<Algorithm>(settings.gpu_algorithm);
  const bool is_forced = settings.gpu_algorithm != 0 && named != Algorithm::kSwitch;
  return {.packet_bytes = static_cast<std::size_t>(settings.gpu_packet_bytes),
          .one_shot_bytes = static_cast<std::size_t>(settings.gpu_one_shot_bytes),
          .round_bytes = static_cast<std::size_t>(settings.gpu_round_bytes),
          .blocks = static_cast<int>(settings.gpu_blocks),
          .forced = is_forced ? std::optional(named) : std::nullopt,
          .wants_switch = named == Algorithm::kSwitch && settings.deterministic == 0,
          .spins_on_a_shared_gpu = settings.gpu_shared_spin != 0};
}

Planner::Planner(const Limits& limits, int ranks, int multiprocessors)
    : limits_(limits), ranks_(ranks), blocks_(std::min({limits.blocks, multiprocessors, kMaxBlocks})) {
  const std::size_t packet_bytes = round_up(limits.packet_bytes, kBlockBytes);
  layout_.packet_vectors = packet_bytes / kVectorBytes;
  layout_.parity_bytes = sizeof(Flags) + kMaxRanks * packet_bytes * 2;  // a packet is half epoch
  layout_.box_bytes = round_up(limits.round_bytes, kMaxRanks * kMaxBlocks * kVectorBytes);
  layout_.slot_vectors = std::bit_floor(layout_.box_bytes / kVectorBytes / (blocks_ * ranks_));
  layout_.boxes_offset = sizeof(Control) + 2 * layout_.parity_bytes;
  layout_.size_bytes = round_up(layout_.boxes_offset + 4 * layout_.box_bytes, kGpuPageBytes);
}

std::size_t Planner::most_packet_bytes() const {
  return std::min(limits_.packet_bytes, blocks_ * kBlockBytes);
}

Algorithm Planner::choose(const Collective& call, std::size_t largest_bytes) const {
  using enum Collective::Kind;
  if (largest_bytes <= most_packet_bytes()) {
    return Algorithm::kPackets;
  }
  if (has_switch_ && fits_a_switch(call)) {
    return Algorithm::kSwitch;
  }
  if (!is_divided(call.kind) || ranks_ == 1) {
    return Algorithm::kOneShot;
  }
  const bool fits_a_ring = call.kind == kAllreduce && !call.combination.averages;
  if (limits_.forced && (limits_.forced != Algorithm::kRing || fits_a_ring)) {
    return *limits_.forced;
  }
  // Two ranks send as much in one shot as in two.
  return ranks_ == 2 || largest_bytes <= limits_.one_shot_bytes ? Algorithm::kOneShot : Algorithm::kTwoShot;
}

Plan Planner::plan(const Collective& call, std::size_t largest_bytes) const {
  return divide(choose(call, largest_bytes), call.kind, largest_bytes);
}

// In the others, a rank could overwrite what a peer has yet to read.
bool Planner::prefers_direct(const Collective& call, std::size_t largest_bytes) const {
  using enum Collective::Kind;
  const bool has_a_direct_form =
      call.kind != kScan && call.kind != kExscan && call.blocks == nullptr && !call.swaps;
  const bool is_forced = limits_.forced || (has_switch_ && fits_a_switch(call));
  return has_a_direct_form && ranks_ > 1 && !is_forced && largest_bytes > most_packet_bytes();
}

Plan Planner::plan_direct(const Collective& call, std::size_t largest_bytes) const {
  const std::size_t slice_bytes = is_divided(call.kind) ? divide_up(largest_bytes, ranks_) : largest_bytes;
  Plan plan = divide(Algorithm::kDirect, call.kind, slice_bytes);
  plan.steps = 3;
  return plan;
}

Plan Planner::divide(Algorithm algorithm, Collective::Kind kind, std::size_t largest_bytes) const {
  const Round round = round_of(algorithm, kind, ranks_, layout_.slot_vectors);
  const std::size_t vectors = std::max<std::size_t>(divide_up(largest_bytes, kVectorBytes), 1);
  // Spread the data over all blocks. A short chunk lets a block serve several peers at once.
  const std::size_t least_vectors = std::min(round.least_chunk_vectors, std::max(vectors, kWarpThreads));
  const std::size_t even_share = std::max(divide_up(vectors, blocks_ * round.chunks), least_vectors);
  const std::size_t chunk_vectors = std::min(std::bit_ceil(even_share), round.most_chunk_vectors);
  const std::size_t stretches = divide_up(vectors, chunk_vectors * round.chunks);
  const std::size_t blocks = std::min(stretches, blocks_);
  return {.algorithm = algorithm,
          .blocks = static_cast<unsigned int>(blocks),
          .steps = static_cast<std::uint32_t>(round.steps * divide_up(stretches, blocks) + 1),
          .chunk_shift = static_cast<std::uint32_t>(std::countr_zero(chunk_vectors))};
}

}  // namespace weft::coll::gpu
