#include "ml/group/gpu_aid.h"

#include <algorithm>

#include "device/context.h"
#include "device/pointer.h"
#include "device/stream/submission.h"
#include "host/base/bytes.h"
#include "ml/group/scale_arguments.h"

extern "C" const unsigned char weft_scale_kernel_image[];

namespace weft::ml {
namespace {

using device::device_address;
using device::Driver;
using device::Owned;

// One hold on a GPU's primary context.
class PrimaryContext {
 public:
  explicit PrimaryContext(const Driver& driver) : driver_(driver) {}
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext() {
    if (handle_ != nullptr) {
      driver_.device_primary_ctx_release(gpu_);
    }
  }

  Result<CUcontext> retain(int ordinal) {
    WEFT_TRY(driver_.call(&Driver::device_get, &gpu_, ordinal));
    WEFT_TRY(driver_.call(&Driver::device_primary_ctx_retain, &handle_, gpu_));
    return handle_;
  }

 private:
  const Driver& driver_;
  CUdevice gpu_ = 0;
  CUcontext handle_ = nullptr;
};

class CudaAid final : public GpuAid {
 public:
  explicit CudaAid(std::unique_ptr<Driver> driver) : driver_(std::move(driver)), primary_(*driver_) {}

  Status set_up(int ordinal) {
    Result<CUcontext> handle = primary_.retain(ordinal);
    WEFT_TRY(handle.status());
    Result<std::unique_ptr<device::Context>> context = device::Context::adopt(*driver_, *handle);
    WEFT_TRY(context.status());
    context_ = std::move(*context);
    return in_context([&] {
      WEFT_TRY(context_->create(stream_));
      WEFT_TRY(context_->create(event_));
      // Now, since a load waits for the kernels that run.
      WEFT_TRY(context_->load(module_, weft_scale_kernel_image));
      return driver_->call(&Driver::module_get_function, &scale_kernel_, module_.get(), "weft_scale");
    });
  }

  Status in_context(FunctionRef<Status()> calls) override {
    const device::CurrentContext current = context_->enter();
    WEFT_TRY(current.status());
    return calls();
  }

  Status check_is_on_gpu(Memory memory) override {
    const device::PointerFacts facts = device::examine(*driver_, memory.data());
    // What a graph allocates for itself is not mapped yet.
    if (memory.empty() || facts.on_device() || !device::cpu_can_read(memory.data())) {
      return {};
    }
    return error(Code::kInvalidArgument, "the buffer at ", static_cast<void*>(memory.data()),
                 " is on the host, but must be on the GPU or managed");
  }

  Result<bool> is_capturing(void* stream) override {
    Result<device::stream::Capture> capture =
        device::stream::find_capture(*driver_, static_cast<CUstream>(stream));
    WEFT_TRY(capture.status());
    return capture->graph != nullptr;
  }

  Status copy(Memory to, Memory from, void* stream) override {
    return driver_->call(&Driver::memcpy_async, device_address(to.data()), device_address(from.data()),
                         from.size(), static_cast<CUstream>(stream));
  }

  Status scale(Memory to, Memory from, const Combination& elements, const Factor& factor,
               void* stream) override {
    constexpr std::size_t kBlocksPerMultiprocessor = 4;
    ScaleArguments arguments{.to = to.data(),
                             .from = from.data(),
                             .count = from.size() / elements.element_bytes(),
                             .factor = read_as<std::uint64_t>(factor.value),
                             .factor_on_gpu = factor.on_gpu,
                             .type = elements.reduction.type,
                             .narrow = elements.narrow,
                             .factor_is_float = factor.is_float};
    const auto blocks = static_cast<unsigned int>(std::min(
        divide_up(arguments.count, kScaleThreads), kBlocksPerMultiprocessor * context_->multiprocessors()));
    void* parameters[] = {&arguments};
    return driver_->call(&Driver::launch_kernel, scale_kernel_, blocks, 1U, 1U, kScaleThreads, 1U, 1U, 0U,
                         static_cast<CUstream>(stream), parameters, nullptr);
  }

  Status with_spare(std::size_t size_bytes, void* stream, FunctionRef<Status(Memory)> use) override {
    auto* const handle = static_cast<CUstream>(stream);
    Result<bool> is_captured = is_capturing(stream);
    WEFT_TRY(is_captured.status());
    if (*is_captured) {
      // A graph that allocates can be neither cloned nor nested.
      Owned<CUdeviceptr>& kept = of_graphs_.emplace_back();
      WEFT_TRY(context_->allocate(kept, size_bytes));
      return use({device::as_pointer(kept.get()), size_bytes});
    }
    CUdeviceptr spare = 0;
    WEFT_TRY(driver_->call(&Driver::mem_alloc_async, &spare, size_bytes, handle));
    const Status used = use({device::as_pointer(spare), size_bytes});
    const Status freed = driver_->call(&Driver::mem_free_async, spare, handle);
    return used.ok() ? freed : used;
  }

  void* own_stream() const override { return stream_.get(); }

  Status make_wait(void* stream, void* for_stream) override {
    WEFT_TRY(driver_->call(&Driver::event_record, event_.get(), static_cast<CUstream>(for_stream)));
    return driver_->call(&Driver::stream_wait_event, static_cast<CUstream>(stream), event_.get(), 0U);
  }

 private:
  std::unique_ptr<Driver> driver_;
  PrimaryContext primary_;
  std::unique_ptr<device::Context> context_;
  Owned<CUstream> stream_;
  Owned<CUevent> event_;
  Owned<CUmodule> module_;
  CUfunction scale_kernel_ = nullptr;
  std::vector<Owned<CUdeviceptr>> of_graphs_;
};

}  // namespace

Result<std::unique_ptr<GpuAid>> GpuAid::open(int ordinal) {
  std::unique_ptr<Driver> driver = Driver::open();
  if (driver == nullptr) {
    return error(Code::kUnsupported, "this machine has no CUDA driver");
  }
  auto aid = std::make_unique<CudaAid>(std::move(driver));
  WEFT_TRY(aid->set_up(ordinal));
  return std::unique_ptr<GpuAid>(std::move(aid));
}

}  // namespace weft::ml
