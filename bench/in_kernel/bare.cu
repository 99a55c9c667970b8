// The least that a put can be: stores through a pointer, with no check and no way to abort a wait.

#include "bench/in_kernel/kernels.cuh"

namespace weft::bench {
namespace {

// The signal has the line before its region.
constexpr std::size_t kSignalWords = 16;

// Between the halves of one GPU, the order needs no wider scope than that GPU.
template <bool kAcrossGpus>
struct BareLink {
  Word* own;
  Word* other;

  __device__ Word* local() const { return own + kSignalWords; }
  __device__ Word* remote() const { return other + kSignalWords; }
  __device__ bool is_direct() const { return true; }

  __device__ void put_value(std::size_t index, Word value) const { remote()[index] = value; }
  __device__ void put_value(std::size_t index, Word value, Word turn) const {
    put_value(index, value);
    signal(turn);
  }

  __device__ void start_put(const Block& block, std::size_t first, std::size_t count) const {
    constexpr unsigned kInFlight = 4;
    const auto* from = reinterpret_cast<const uint4*>(local() + first);
    auto* to = reinterpret_cast<uint4*>(remote() + first);
    const std::size_t pieces = count * sizeof(Word) / sizeof(uint4);
    const std::size_t stride = block.size();
    std::size_t piece = block.thread_rank();
    for (; piece + (kInFlight - 1) * stride < pieces; piece += kInFlight * stride) {
      uint4 held[kInFlight];
      for (unsigned step = 0; step < kInFlight; ++step) {
        held[step] = from[piece + step * stride];
      }
      for (unsigned step = 0; step < kInFlight; ++step) {
        to[piece + step * stride] = held[step];
      }
    }
    for (; piece < pieces; piece += stride) {
      to[piece] = from[piece];
    }
  }

  __device__ void quiet(const Block& block) const {
    block.sync();
    if (block.thread_rank() == 0) {
      kAcrossGpus ? __threadfence_system() : __threadfence();
    }
  }

  __device__ void signal(Word turn) const {
    if constexpr (kAcrossGpus) {
      asm volatile("st.release.sys.global.u64 [%0], %1;" ::"l"(other), "l"(turn) : "memory");
    } else {
      asm volatile("st.release.gpu.global.u64 [%0], %1;" ::"l"(other), "l"(turn) : "memory");
    }
  }

  __device__ bool wait(Word turn) const {
    for (Word seen = 0; seen < turn;) {
      if constexpr (kAcrossGpus) {
        asm volatile("ld.acquire.sys.global.u64 %0, [%1];" : "=l"(seen) : "l"(own) : "memory");
      } else {
        asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(seen) : "l"(own) : "memory");
      }
    }
    return true;
  }
  __device__ bool wait(const Block& block, Word turn) const {
    if (block.thread_rank() == 0) {
      wait(turn);
    }
    block.sync();
    return true;
  }
};

OnGpu<Word> make_region(const Pair& pair) {
  return zeroed_on_gpu<Word>(kSignalWords + pair.most_words);
}

class BareHalves final : public LinkContender<BareLink<false>> {
 public:
  explicit BareHalves(const Pair& pair)
      : LinkContender(pair, Identity::Library::kBare), first_(make_region(pair)), second_(make_region(pair)) {
    connect({{first_.get(), second_.get()}, {second_.get(), first_.get()}});
  }

  void finish() override {}

 private:
  OnGpu<Word> first_;
  OnGpu<Word> second_;
};

class BareRanks final : public LinkContender<BareLink<true>> {
 public:
  explicit BareRanks(const Pair& pair)
      : LinkContender(pair, Identity::Library::kBare), own_(make_region(pair)) {
    cudaIpcMemHandle_t handle{};
    check(cudaIpcGetMemHandle(&handle, own_.get()), "cudaIpcGetMemHandle");
    const int partner = 1 - pair.rank;
    MPI_Sendrecv_replace(&handle, sizeof handle, MPI_BYTE, partner, 0, partner, 0, MPI_COMM_WORLD,
                         MPI_STATUS_IGNORE);
    check(cudaIpcOpenMemHandle(&other_, handle, cudaIpcMemLazyEnablePeerAccess), "cudaIpcOpenMemHandle");
    connect({{own_.get(), static_cast<Word*>(other_)}});
  }

  void finish() override {
    check(cudaIpcCloseMemHandle(other_), "cudaIpcCloseMemHandle");
    MPI_Barrier(MPI_COMM_WORLD);
  }

 private:
  OnGpu<Word> own_;
  void* other_ = nullptr;
};

bool reaches(int gpu, int other) {
  int answer = 0;
  check(cudaDeviceCanAccessPeer(&answer, gpu, other), "cudaDeviceCanAccessPeer");
  return answer != 0;
}

}  // namespace

void add_bare(Contenders& contenders, const Pair& pair) {
  if (pair.ranks == 1) {
    contenders.push_back(std::make_unique<BareHalves>(pair));
  } else if (reaches(0, 1) && reaches(1, 0)) {
    contenders.push_back(std::make_unique<BareRanks>(pair));
  }
}

}  // namespace weft::bench
