// The rows, written once over a Link, so that the libraries differ only in their calls. A link is one side's
// view of a region and a signal in each side:
//
//   local()                             this side's region
//   is_direct()
//   put_value(index, value)             by a thread
//   put_value(index, value, turn)       the same, and then sets the other side's signal
//   start_put(block, first, count)      from the same place in this side's region
//   quiet(block)                        waits until the block's puts are there
//   signal(turn)
//   wait(turn), wait(block, turn)       until this side's signal has reached it; false for a failure

#pragma once

#include <cooperative_groups.h>
#include <mpi.h>

#include <cstdint>
#include <vector>

#include "bench/in_kernel/cuda_support.h"
#include "bench/in_kernel/rows.h"
#include "weft/device.cuh"
#include "weft/launch.h"

namespace weft::bench {

using Word = std::uint64_t;
using Block = cooperative_groups::thread_block;

constexpr unsigned kMostThreads = 512;

// Of one run, for all sides of a process.
struct Tally {
  unsigned long long start_ns = ~0ULL;
  unsigned long long end_ns = 0;
  unsigned long long right_words = 0;
  unsigned finished_blocks = 0;
  bool is_direct = false;
};

struct Run {
  int first_side;
  std::size_t words;
  unsigned repeats;
  Word turn;  // above all values that the signals have had
  Tally* tally;

  __device__ int side() const { return first_side + static_cast<int>(blockIdx.y); }
  // Different for each word and run, so that what an earlier run left is wrong.
  __device__ Word value(std::size_t index) const { return (turn << 32) + index; }
};

__device__ inline unsigned long long now_ns() {
  unsigned long long time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time)::"memory");
  return time;
}

template <class Link>
__global__ void find_path(device::PerImage<Link> links, Tally* tally) {
  if (blockIdx.y == 0) {
    tally->is_direct = links.mine().is_direct();
  }
}

// The first trip waits for the other side's launch, and is not timed.
template <class Link>
__global__ void ping_pong(device::PerImage<Link> links, Run run) {
  const Link link = links.mine();
  const Word* const inbox = link.local();
  const bool serves = run.side() == 0;
  unsigned long long start_ns = 0;
  unsigned long long right_words = 0;
  for (unsigned trip = 0; trip <= run.repeats; ++trip) {
    if (trip == 1) {
      start_ns = now_ns();
    }
    if (serves) {
      link.put_value(0, run.value(trip), run.turn + trip);
    }
    if (!link.wait(run.turn + trip)) {
      return;
    }
    const Word got = *inbox;
    if (serves) {
      right_words += got == ~run.value(trip) ? 1 : 0;
    } else {
      link.put_value(0, ~got, run.turn + trip);
    }
  }
  if (serves) {
    *run.tally = {start_ns, now_ns(), right_words};
  }
}

template <class Link>
__global__ void fill_source(device::PerImage<Link> links, Run run) {
  if (run.side() == 0) {
    Word* const source = links.mine().local();
    const std::size_t stride = gridDim.x * blockDim.x;
    for (std::size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < run.words; index += stride) {
      source[index] = run.value(index);
    }
  }
}

template <class Link>
__device__ void put_share(const Link& link, const Block& block, const Run& run) {
  constexpr std::size_t kLineWords = 16;
  const std::size_t lines = run.words / kLineWords;
  const std::size_t first = lines * blockIdx.x / gridDim.x * kLineWords;
  const std::size_t end = lines * (blockIdx.x + 1) / gridDim.x * kLineWords;
  link.start_put(block, first, end - first);
}

template <class Link>
__device__ void put_values(const Link& link, const Run& run) {
  const std::size_t stride = gridDim.x * blockDim.x;
  for (std::size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < run.words; index += stride) {
    link.put_value(index, run.value(index));
  }
}

template <class Link>
__device__ void receive_stream(const Link& link, const Block& block, const Run& run) {
  if (threadIdx.x == 0) {
    link.signal(run.turn);
  }
  if (!link.wait(block, run.turn + 1)) {
    return;
  }
  const Word* const received = link.local();
  unsigned long long right_words = 0;
  for (std::size_t index = threadIdx.x; index < run.words; index += blockDim.x) {
    right_words += received[index] == run.value(index) ? 1 : 0;
  }
  atomicAdd(&run.tally->right_words, right_words);
}

// The time runs from the first block's start until the last block's puts are there.
template <class Link, Row::Kind kKind>
__global__ void __launch_bounds__(kMostThreads, 1) stream(device::PerImage<Link> links, Run run) {
  const Link link = links.mine();
  const Block block = cooperative_groups::this_thread_block();
  if (run.side() == 1) {
    if (blockIdx.x == 0) {
      receive_stream(link, block, run);
    }
    return;
  }
  if (!link.wait(block, run.turn)) {
    return;
  }
  const unsigned long long start_ns = now_ns();
  for (unsigned repeat = 0; repeat < run.repeats; ++repeat) {
    if constexpr (kKind == Row::Kind::kBandwidth) {
      put_share(link, block, run);
    } else {
      put_values(link, run);
    }
    asm volatile("" ::: "memory");  // no repeat may be optimised away
  }
  link.quiet(block);
  if (threadIdx.x == 0) {
    atomicMax(&run.tally->end_ns, now_ns());
    atomicMin(&run.tally->start_ns, start_ns);
    __threadfence();
    if (atomicAdd(&run.tally->finished_blocks, 1) == gridDim.x - 1) {
      __threadfence();
      link.signal(run.turn + 1);
    }
  }
}

// Runs the rows over the links of this process's sides.
template <class Link>
class LinkContender : public Contender {
 public:
  Identity identity() const override { return identity_; }

  double run(const Row& row, unsigned repeats) override {
    const Tally fresh;
    check(cudaMemcpy(tally_.get(), &fresh, sizeof fresh, cudaMemcpyHostToDevice), "cudaMemcpy");
    launch(row.kind, {pair_.rank, row.words, repeats, turn_, tally_.get()});
    turn_ += repeats + 1;
    const Tally tally = finished_tally();

    unsigned long long right_words = 0;
    MPI_Allreduce(&tally.right_words, &right_words, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
    const std::size_t words = row.kind == Row::Kind::kLatency ? repeats + 1 : row.words;
    if (right_words != words) {
      throw std::runtime_error(std::to_string(right_words) + " of " + std::to_string(words) +
                               " words arrived right");
    }
    double seconds = static_cast<double>(tally.end_ns - tally.start_ns) * 1e-9;
    MPI_Bcast(&seconds, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return seconds;
  }

 protected:
  LinkContender(const Pair& pair, Identity::Library library) : pair_(pair), identity_{library, false} {}

  // The regions and signals of all sides are zero by now.
  void connect(std::vector<Link> links) {
    links_ = std::move(links);
    launch_images(find_path<Link>, {1, 1}, links_, tally_.get());
    identity_.is_direct = finished_tally().is_direct;
    MPI_Barrier(MPI_COMM_WORLD);
  }

  // Throws what the library knows of a failure.
  virtual void check_library() const {}

 private:
  void launch(Row::Kind kind, const Run& run) const {
    switch (kind) {
      case Row::Kind::kLatency:
        launch_images(ping_pong<Link>, {1, 1}, links_, run);
        break;
      case Row::Kind::kBandwidth:
        launch_images(fill_source<Link>, {pair_.blocks, pair_.threads}, links_, run);
        launch_images(stream<Link, Row::Kind::kBandwidth>, {pair_.blocks, pair_.threads}, links_, run);
        break;
      case Row::Kind::kRate:
        launch_images(stream<Link, Row::Kind::kRate>, {pair_.blocks, pair_.threads}, links_, run);
        break;
    }
  }

  Tally finished_tally() const {
    check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
    check_library();
    Tally tally;
    check(cudaMemcpy(&tally, tally_.get(), sizeof tally, cudaMemcpyDeviceToHost), "cudaMemcpy");
    return tally;
  }

  Pair pair_;
  Identity identity_;
  std::vector<Link> links_;
  OnGpu<Tally> tally_ = zeroed_on_gpu<Tally>(1);
  Word turn_ = 1;
};

}  // namespace weft::bench
