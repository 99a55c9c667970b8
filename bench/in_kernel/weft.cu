#include <span>

#include "bench/in_kernel/kernels.cuh"
#include "weft/kernels.h"

namespace weft::bench {
namespace {

constexpr KernelOptions kOptions{.signal_count = 1};

struct WeftLink {
  device::Window<Word> window;

  __device__ Rank partner() const { return {1 - window.team().rank().value}; }
  __device__ device::Signal turns() const { return window.team().signal(0); }

  __device__ Word* local() const { return window.local().data(); }
  __device__ bool is_direct() const { return window.pointer(partner()) != nullptr; }

  __device__ void put_value(std::size_t index, Word value) const {
    window.put_value(partner(), index, value);
  }
  __device__ void put_value(std::size_t index, Word value, Word turn) const {
    window.put_value(partner(), index, value, turns().set(turn));
  }
  __device__ void start_put(const Block& block, std::size_t first, std::size_t count) const {
    window.start_put(block, partner(), first, window.local().subspan(first, count));
  }
  __device__ void quiet(const Block& block) const { window.team().quiet(block); }

  __device__ void signal(Word turn) const { window.team().notify(partner(), turns().set(turn)); }
  __device__ bool wait(Word turn) const { return turns().wait_at_least(turn); }
  __device__ bool wait(const Block& block, Word turn) const { return turns().wait_at_least(block, turn); }
};

class WeftImages final : public LinkContender<WeftLink> {
 public:
  WeftImages(const Pair& pair, bool maps_regions)
      : LinkContender(pair, Identity::Library::kWeft),
        first_(zeroed_on_gpu<Word>(pair.most_words)),
        second_(zeroed_on_gpu<Word>(pair.most_words)),
        images_(runtime_, 2, {kOptions, maps_regions}) {
    const auto windows =
        images_.window<Word>({{first_.get(), pair.most_words}, {second_.get(), pair.most_words}});
    connect({{windows[0]}, {windows[1]}});
  }

  void finish() override { images_.check(); }

 private:
  void check_library() const override { images_.check(); }

  Runtime runtime_;
  OnGpu<Word> first_;
  OnGpu<Word> second_;
  Images images_;
};

class WeftRanks final : public LinkContender<WeftLink> {
 public:
  explicit WeftRanks(const Pair& pair)
      : LinkContender(pair, Identity::Library::kWeft),
        memory_(zeroed_on_gpu<Word>(pair.most_words)),
        window_(Window<Word>::register_memory(runtime_.world(), {memory_.get(), pair.most_words})),
        kernels_(runtime_.world(), kOptions) {
    connect({{kernels_.window(window_)}});
  }

  void finish() override {
    kernels_.free();
    window_.free();
  }

 private:
  void check_library() const override { kernels_.check(); }

  Runtime runtime_;
  OnGpu<Word> memory_;
  Window<Word> window_;
  Kernels kernels_;
};

}  // namespace

void add_weft(Contenders& contenders, const Pair& pair) {
  if (pair.ranks == 2) {
    contenders.push_back(std::make_unique<WeftRanks>(pair));
    return;
  }
  for (const bool maps_regions : {true, false}) {
    contenders.push_back(std::make_unique<WeftImages>(pair, maps_regions));
  }
}

}  // namespace weft::bench
