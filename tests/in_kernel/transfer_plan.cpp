#include "tests/in_kernel/transfer_plan.h"

#include "host/base/bytes.h"

namespace weft::test::in_kernel {
namespace {

constexpr u32 kWidest = 16;

// Knuth's MMIX generator.
class Random {
 public:
  explicit Random(u64 seed) : state_(seed) {}

  u32 below(u32 bound) {
    state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
    return static_cast<u32>(state_ >> 33) % bound;
  }

 private:
  u64 state_;
};

device::Strides strides_for(Form form, u32 size_bytes, Random& random) {
  if (form != Form::kPutStrided && form != Form::kGetStrided) {
    return {.count = 1, .run = size_bytes};
  }
  const u32 count = 1 + random.below(7);
  const u32 run = size_bytes / count;
  const auto gap = [&] { return random.below(3) == 0 ? 0 : random.below(2 * kWidest); };
  return {size_bytes == 0 ? 0 : count, run, run + gap(), run + gap()};
}

u32 extent(const device::Strides& strides, device::Size stride) {
  return static_cast<u32>(strides.count == 0 ? 0 : (strides.count - 1) * stride + strides.run);
}

template <class Visit>
void for_each_byte(const Transfer& transfer, Visit visit) {
  const device::Strides& strides = transfer.strides;
  for (std::size_t run = 0; run < strides.count; ++run) {
    for (std::size_t byte = 0; byte < strides.run; ++byte) {
      visit(transfer.slot_offset + transfer.offset_in_slot + run * strides.local_stride + byte,
            transfer.remote_offset + run * strides.remote_stride + byte);
    }
  }
}

}  // namespace

Plan::Plan(const Job& its_job, int its_ranks, const Options& options) : job(its_job), ranks(its_ranks) {
  Random random(job.seed);
  std::vector<u32> sizes = options.sizes;
  sizes.push_back(random.below(2 * kWidest));
  sizes.push_back(random.below(3 * device::abi::kCellBytes));
  for (const u32 size_bytes : sizes) {
    for (const Form form : options.forms) {
      Transfer transfer{.form = form, .strides = strides_for(form, size_bytes, random)};
      transfer.distance = random.below(3) == 0 ? static_cast<int>(random.below(ranks)) : 1;
      const u32 remote_skew = random.below(kWidest);
      // Wide accesses need both sides to be aligned alike.
      transfer.offset_in_slot = random.below(2) == 0 ? remote_skew : random.below(kWidest);
      transfer.remote_offset = region_bytes + remote_skew;
      transfer.slot_offset = local_bytes;
      const u32 local_end = transfer.offset_in_slot + extent(transfer.strides, transfer.strides.local_stride);
      const u32 remote_end =
          transfer.remote_offset + extent(transfer.strides, transfer.strides.remote_stride);
      transfer.slot_bytes = static_cast<u32>(round_up(local_end + 1, kWidest));
      transfer.is_staged = options.stages && transfer.slot_bytes <= kMostStagedBytes && random.below(2) == 0;

      local_bytes += transfer.slot_bytes;
      region_bytes = static_cast<u32>(round_up(remote_end + 1, kWidest));
      signals += form == Form::kPutSignal || form == Form::kStartPutSignal ? 1 : 0;
      transfers.push_back(transfer);
    }
  }
}

std::vector<u8> Plan::first_region(int rank) const {
  return random_bytes(job, {rank}, region_bytes);
}

std::vector<u8> Plan::first_local(int rank) const {
  return random_bytes(job, {ranks + rank}, local_bytes);
}

std::vector<u8> Plan::last_region(int rank) const {
  std::vector<u8> region = first_region(rank);
  for (int distance = 0; distance < ranks; ++distance) {
    const std::vector<u8> source = first_local((rank + ranks - distance) % ranks);
    for (const Transfer& transfer : transfers) {
      if (!transfer.is_get() && transfer.distance == distance) {
        for_each_byte(transfer, [&](std::size_t here, std::size_t there) { region[there] = ~source[here]; });
      }
    }
  }
  return region;
}

std::vector<u8> Plan::last_local(int rank) const {
  std::vector<u8> local = first_local(rank);
  for (int distance = 0; distance < ranks; ++distance) {
    const std::vector<u8> source = first_region((rank + distance) % ranks);
    for (const Transfer& transfer : transfers) {
      if (transfer.is_get() && transfer.distance == distance) {
        for_each_byte(transfer, [&](std::size_t here, std::size_t there) { local[here] = ~source[there]; });
      }
    }
  }
  return local;
}

}  // namespace weft::test::in_kernel
