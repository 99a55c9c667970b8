#include "coll/nccl/delegate.h"
#include "coll/schedule/shape.h"
#include "coll/stream_work.h"
#include "device/context.h"
#include "device/inventory.h"
#include "runtime/instance.h"
#include "tools/weft/arena.h"

namespace weft::tools {
namespace {

using coll::Delegation;
using coll::Method;
using device::Driver;

class StreamArena final : public Arena {
 public:
  explicit StreamArena(runtime::Instance& instance) : instance_(instance), team_(instance.world()) {}

  Status open() {
    WEFT_TRY(device::check_for_gpu());
    Result<stream::Scheduler*> scheduler = instance_.streams();
    WEFT_TRY(scheduler.status());
    scheduler_ = *scheduler;
    driver_ = Driver::open();
    WEFT_TRY(choose_gpu());
    WEFT_TRY(context_->create(stream_));
    return scheduler_->prepare(handle());
  }

  std::string gpu_name() const override { return gpu_name_; }
  bool has_choice(coll::Collective::Kind kind) const override {
    return coll::nccl::has_translation({.kind = kind}, {});
  }

  // A blocking call on the host gives the result to expect.
  Result<std::vector<Method>> enter(Problem& problem) override {
    WEFT_TRY(team_.run(problem.call_on_host(0)));
    WEFT_TRY(allocate(problem));
    const Method weft{.delegation = Delegation::kWeft};
    const Method nccl{.delegation = Delegation::kNccl};
    WEFT_TRY(check(problem, nccl));
    if (team_.last_path() != coll::nccl::kPath) {
      return error(Code::kUnsupported, "without NCCL there is nothing to choose for stream-ordered calls");
    }
    WEFT_TRY(check(problem, weft));
    WEFT_TRY(check(problem, {}));
    return std::vector{Method(), team_.last_path() == coll::nccl::kPath ? weft : nccl};
  }

  Status run(const Problem& problem, Method method, int calls) override {
    coll::Tuning& tuning = team_.resources().tuning;
    tuning = {};
    WEFT_TRY(method == Method() ? Status() : tuning.force(method.name()));
    for (int index = 0; index < calls; ++index) {
      WEFT_TRY(coll::enqueue(team_, problem.call_on(input_, output_, index % team_.size()), nullptr, handle(),
                             stream::Api::kNative));
    }
    WEFT_TRY(call_driver(&Driver::stream_synchronize, stream_.get()));
    return scheduler_->take_failure(handle());
  }

 private:
  stream::Handle handle() const { return stream::handle_of(stream_.get()); }

  // The service thread may need the lock to end what the driver waits for.
  template <class Function, class... Arguments>
  Status call_driver(Function function, Arguments... arguments) {
    const LaneLock::Pause pause(instance_.lane().lock());
    return driver_->call(function, arguments...);
  }

  Status choose_gpu() {
    const PeerTable& peers = instance_.lane().peers();
    const auto earlier = team_.group()->members().first(static_cast<std::size_t>(team_.rank()));
    const auto neighbours = std::ranges::count_if(
        earlier, [&](Peer peer) { return peers[peer].node == peers[PeerTable::self()].node; });
    int gpus = 0;
    CUdevice gpu = 0;
    CUcontext primary = nullptr;
    std::array<char, 256> name{};
    WEFT_TRY(call_driver(&Driver::device_get_count, &gpus));
    // Pretend nodes share the machine's GPUs.
    const bool is_pretend = team_.resources().settings.ranks_per_node != 0;
    WEFT_TRY(call_driver(&Driver::device_get, &gpu,
                         (is_pretend ? team_.rank() : static_cast<int>(neighbours)) % gpus));
    WEFT_TRY(call_driver(&Driver::device_get_name, name.data(), static_cast<int>(name.size()), gpu));
    WEFT_TRY(call_driver(&Driver::device_primary_ctx_retain, &primary, gpu));
    WEFT_TRY(call_driver(&Driver::ctx_push_current, primary));
    Result<std::unique_ptr<device::Context>> context = device::Context::adopt(*driver_, primary);
    WEFT_TRY(context.status());
    context_ = std::move(*context);
    gpu_name_ = name.data();
    return {};
  }

  Status allocate(const Problem& problem) {
    const Buffer input = Problem::buffer_of(problem.input);
    const Buffer output = Problem::buffer_of(problem.output);
    WEFT_TRY(context_->allocate(memory_.emplace(), input.size + output.size + 1));
    input_ = Buffer::host(device::as_pointer(memory_->get()), input.size);
    output_ = Buffer::host(input_.data + input.size, output.size);
    return copy(input_, input);
  }

  Status copy(const Buffer& to, const Buffer& from) {
    WEFT_TRY(call_driver(&Driver::memcpy_async, device::device_address(to.data),
                         device::device_address(from.data), from.size, stream_.get()));
    return call_driver(&Driver::stream_synchronize, stream_.get());
  }

  Status check(const Problem& problem, Method method) {
    std::vector<Problem::Word> result(problem.output.size());
    WEFT_TRY(copy(output_, Problem::buffer_of(result)));
    WEFT_TRY(run(problem, method, 1));
    WEFT_TRY(copy(Problem::buffer_of(result), output_));
    return result == problem.output ? Status()
                                    : error(Code::kSystem, name_of(problem.kind), " by ", method.name(),
                                            " gave another result than on the host");
  }

  runtime::Instance& instance_;
  coll::Team& team_;
  stream::Scheduler* scheduler_ = nullptr;
  std::unique_ptr<Driver> driver_;
  std::unique_ptr<device::Context> context_;
  device::Owned<CUstream> stream_;
  std::optional<device::Owned<CUdeviceptr>> memory_;
  std::string gpu_name_;
  Buffer input_;  // these two are on the GPU, and their space is left to the scheduler
  Buffer output_;
};

}  // namespace

Result<std::unique_ptr<Arena>> open_stream_arena(runtime::Instance& instance) {
  auto arena = std::make_unique<StreamArena>(instance);
  WEFT_TRY(arena->open());
  return std::unique_ptr<Arena>(std::move(arena));
}

}  // namespace weft::tools
