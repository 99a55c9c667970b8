// NVSHMEM's waits need a cooperative launch, which launch_images() makes.

#include <nvshmem.h>
#include <nvshmemx.h>

#include "bench/in_kernel/kernels.cuh"

namespace weft::bench {
namespace {

struct NvshmemLink {
  Word* region;
  Word* turns;
  int partner;

  __device__ Word* local() const { return region; }
  __device__ bool is_direct() const { return nvshmem_ptr(region, partner) != nullptr; }

  __device__ void put_value(std::size_t index, Word value) const {
    nvshmem_uint64_p(region + index, value, partner);
  }
  // Its put with signal takes no value, only a source in registered memory.
  __device__ void put_value(std::size_t index, Word value, Word turn) const {
    region[index + 1] = value;
    nvshmem_uint64_put_signal_nbi(region + index, region + index + 1, 1, turns, turn, NVSHMEM_SIGNAL_SET,
                                  partner);
  }
  __device__ void start_put(const Block& /*block*/, std::size_t first, std::size_t count) const {
    nvshmemx_uint64_put_nbi_block(region + first, region + first, count, partner);
  }
  __device__ void quiet(const Block& block) const {
    block.sync();
    if (block.thread_rank() == 0) {
      nvshmem_quiet();
    }
  }

  __device__ void signal(Word turn) const { nvshmemx_signal_op(turns, turn, NVSHMEM_SIGNAL_SET, partner); }
  __device__ bool wait(Word turn) const {
    nvshmem_signal_wait_until(turns, NVSHMEM_CMP_GE, turn);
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

void check_nvshmem(bool has_worked, const char* call) {
  if (!has_worked) {
    throw std::runtime_error(std::string(call) + " failed");
  }
}

// By a unique id, since its MPI plug-in is built for one MPI's ABI.
void start_nvshmem(const Pair& pair) {
  nvshmemx_uniqueid_t id = NVSHMEMX_UNIQUEID_INITIALIZER;
  if (pair.rank == 0) {
    check_nvshmem(nvshmemx_get_uniqueid(&id) == 0, "nvshmemx_get_uniqueid");
  }
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  nvshmemx_init_attr_t attributes = NVSHMEMX_INIT_ATTR_INITIALIZER;
  check_nvshmem(nvshmemx_set_attr_uniqueid_args(pair.rank, pair.ranks, &id, &attributes) == 0,
                "nvshmemx_set_attr_uniqueid_args");
  check_nvshmem(nvshmemx_init_attr(NVSHMEMX_INIT_WITH_UNIQUEID, &attributes) == 0, "nvshmemx_init_attr");
}

Word* symmetric_words(std::size_t count) {
  void* const memory = nvshmem_calloc(count, sizeof(Word));
  check_nvshmem(memory != nullptr, "nvshmem_calloc");
  return static_cast<Word*>(memory);
}

class Nvshmem final : public LinkContender<NvshmemLink> {
 public:
  explicit Nvshmem(const Pair& pair) : LinkContender(pair, Identity::Library::kNvshmem) {
    start_nvshmem(pair);
    link_ = {symmetric_words(pair.most_words), symmetric_words(1), 1 - pair.rank};
    connect({link_});
  }

  void finish() override {
    nvshmem_free(link_.turns);
    nvshmem_free(link_.region);
    nvshmem_finalize();
  }

 private:
  NvshmemLink link_{};
};

}  // namespace

void add_nvshmem(Contenders& contenders, const Pair& pair) {
  if (pair.ranks != 2) {
    throw std::invalid_argument("NVSHMEM needs a process for each side; use mpiexec -n 2");
  }
  contenders.push_back(std::make_unique<Nvshmem>(pair));
}

}  // namespace weft::bench
