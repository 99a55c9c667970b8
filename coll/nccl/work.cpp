// NCCL does not say which of its calls has failed, and a graph's launches are hidden from the host. So the
// stream writes the call's phase to the notepad, before NCCL's kernels and after them.

#include "coll/nccl/work.h"

namespace weft::coll::nccl {
namespace {

using device::stream::Notepad;
using Clock = std::chrono::steady_clock;

// A rank finalizes when its own calls have ended, which may be a little before the others'.
constexpr std::chrono::seconds kPatienceAfterFinalizing(10);

class NcclWork final : public device::stream::KernelWork {
 public:
  NcclWork(std::shared_ptr<Link> link, const Collective& call, bool is_captured)
      : link_(std::move(link)), kind_(call.kind), steps_(link_->steps_for(call)), is_captured_(is_captured) {}

  std::string describe() const override { return concat(name_of(kind_), " through NCCL"); }

  // It takes the whole cap, and so has the GPU to itself: NCCL's communicators must not run side by side.
  Needs needs() const override {
    return {.owner = link_.get(), .blocks = static_cast<int>(link_->team().resources().settings.gpu_blocks)};
  }

  void set_notepads(std::span<Notepad* const> notepads, bool /*is_captured*/) override {
    if (!notepads.empty()) {
      notepad_ = notepads.front();
    }
  }

  Status launch(CUstream stream) override {
    Communicator& communicator = link_->communicator();
    if (communicator.has_failed()) {
      return communicator.failure().within(describe());
    }
    WEFT_TRY(write_phase(stream, kRunning));
    // The stream now uses the notepad, so the call counts, and a failure is the stream's.
    communicator.launch(steps_, stream);
    communicator.fail(is_captured_ ? write_phase(stream, kEnded) : Status());
    is_launched_.store(true, std::memory_order_relaxed);
    return {};
  }

  Status poll() override {
    const Phase now = phase();
    // NCCL's launch may wait for other ranks too.
    const bool is_under_way = now == kRunning || !is_launched_.load(std::memory_order_relaxed);
    Communicator& communicator = link_->communicator();
    if (is_under_way || communicator.has_failed()) {
      link_->watch_ranks();
    }
    watch_finalized_ranks(is_under_way);
    if (now != kEnded || (!is_captured_ && std::exchange(has_told_its_end_, true))) {
      return {};
    }
    std::uint64_t ended = kEnded;
    phase_word().compare_exchange_strong(ended, kIdle, std::memory_order_relaxed);
    // A failure is noted before the abort that lets the stream go on.
    return communicator.has_failed() ? communicator.failure() : Status();
  }

  void close() override {
    if (is_captured_) {
      link_->communicator().end(Communicator::Ending::kAbandon);
    }
  }

 private:
  enum Phase : std::uint64_t { kIdle, kRunning, kEnded };

  std::atomic_ref<std::uint64_t> phase_word() const { return std::atomic_ref(notepad_->words[0]); }

  Phase phase() const {
    if (std::atomic_ref(notepad_->has_ended).load(std::memory_order_acquire) != 0) {
      return kEnded;
    }
    return static_cast<Phase>(phase_word().load(std::memory_order_acquire));
  }

  Status write_phase(CUstream stream, Phase phase) const {
    return link_->context().driver().call(&device::Driver::stream_write_value_64, stream,
                                          device::device_address(&notepad_->words[0]), cuuint64_t{phase}, 0U);
  }

  void watch_finalized_ranks(bool is_under_way) {
    const Status departure = is_under_way ? link_->find_finalized() : Status();
    if (departure.ok()) {
      deadline_.reset();
    } else if (!deadline_) {
      deadline_ = Clock::now() + kPatienceAfterFinalizing;
    } else if (Clock::now() > *deadline_) {
      link_->communicator().fail(departure);
    }
  }

  std::shared_ptr<Link> link_;
  Collective::Kind kind_;
  std::vector<Step> steps_;
  bool is_captured_;
  bool has_told_its_end_ = false;
  std::atomic<bool> is_launched_ = false;
  Notepad* notepad_ = nullptr;
  std::optional<Clock::time_point> deadline_;
};

}  // namespace

std::shared_ptr<device::stream::KernelWork> make_work(std::shared_ptr<Link> link, const Collective& call,
                                                      bool is_captured) {
  return std::make_shared<NcclWork>(std::move(link), call, is_captured);
}

}  // namespace weft::coll::nccl
