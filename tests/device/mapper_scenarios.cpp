// A mapping that opens only after its caller has given up. In the simulator, an open waits behind another
// thread's lazy load, and that waits for a running kernel.

#include <thread>

#include "device/mapper.h"
#include "tests/device/test_stream.h"
#include "tests/gpusim/counters.h"

namespace weft::test {
namespace {

// An allocation of the next rank, which holds `value`.
class Exported {
 public:
  Exported(const Job& job, int value) : job_(job), value_(value) {
    check(cudaMalloc(&own_, sizeof(value)), "cudaMalloc");
    check(cudaMemcpy(own_, &value, sizeof(value), cudaMemcpyDefault), "cudaMemcpy");
    check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    check(driver_function<decltype(cuIpcGetMemHandle)>("cuIpcGetMemHandle")(&handle_,
                                                                            device::device_address(own_)),
          "cuIpcGetMemHandle");
    MPI_Sendrecv_replace(&handle_, sizeof(handle_), MPI_BYTE, previous_of(job), 0, next_of(job), 0, job.comm,
                         MPI_STATUS_IGNORE);
  }
  Exported(const Exported&) = delete;
  Exported& operator=(const Exported&) = delete;
  ~Exported() {
    MPI_Barrier(job_.comm);
    cudaFree(own_);
  }

  const CUipcMemHandle& handle() const { return handle_; }

  // Asks until the mapper is no longer held up.
  void expect_to_open(device::Mapper& mapper, const device::Context& context) const {
    while (true) {
      Result<device::Mapping> mapping = mapper.open(context, handle_);
      if (mapping.status().code() == Code::kOutOfResources) {
        std::this_thread::yield();
        continue;
      }
      const device::Mapping open = checked(std::move(mapping));
      int seen = 0;
      check(cudaMemcpy(&seen, device::as_pointer(open->get()), sizeof(seen), cudaMemcpyDefault),
            "cudaMemcpy");
      expect(seen == value_, "the mapping holds ", seen, ", not ", value_);
      return;
    }
  }

 private:
  const Job& job_;
  int value_;
  void* own_ = nullptr;
  CUipcMemHandle handle_{};
};

void open_while_held_up(device::Mapper& mapper, const device::Context& context, const Exported& memory) {
  const TestStream stream;
  const Gate gate(stream);
  const std::uint64_t loads = gpusim::read_counters().value().lazy_loads;
  std::thread loader([&] {
    const device::CurrentContext current = context.enter();
    device::Owned<CUmodule> module;
    check(context.load(module,
                       ".version 8.0\n.target sm_80\n.address_size 64\n.visible .entry idle() { ret; }"));
    CUfunction function = nullptr;
    context.driver().module_get_function(&function, module.get(), "idle");
  });
  while (gpusim::read_counters().value().lazy_loads == loads) {
    std::this_thread::yield();
  }
  const Status first = mapper.open(context, memory.handle()).status();
  const Status second = mapper.open(context, memory.handle()).status();
  gate.open();
  loader.join();
  for (const Status& outcome : {first, second}) {
    expect(outcome.code() == Code::kOutOfResources, "an open that was held up gave: ", outcome.message());
  }
}

// Each mapping is closed after use. One that was left open would be found again, and not be counted.
void a_late_mapping_is_used_or_closed(const Job& job) {
  const Exported one(job, 1);
  const Exported other(job, 2);
  const std::unique_ptr<device::Driver> driver = device::Driver::open();
  CUcontext handle = nullptr;
  check(driver->ctx_get_current(&handle), "cuCtxGetCurrent");
  const std::unique_ptr<device::Context> context = checked(device::Context::adopt(*driver, handle));
  device::Mapper mapper;
  const auto mappings_to_open = [&](const Exported& memory) {
    const std::uint64_t before = gpusim::read_counters().value().ipc_mappings;
    memory.expect_to_open(mapper, *context);
    return gpusim::read_counters().value().ipc_mappings - before;
  };

  open_while_held_up(mapper, *context, one);
  one.expect_to_open(mapper, *context);
  expect(mappings_to_open(one) == 1, "the late mapping was opened twice");

  open_while_held_up(mapper, *context, one);
  other.expect_to_open(mapper, *context);
  expect(mapper.has_closes_left(), "the late mapping that nobody wanted was closed while no call waited");
  mapper.close_now();
  expect(mappings_to_open(one) == 1, "the late mapping that nobody wanted stayed open");

  mapper.close(checked(mapper.open(*context, one.handle())));
  mapper.postpone_closing(true);
  mapper.close_now();
  mapper.postpone_closing(false);
  expect(mappings_to_open(one) == 0, "a close that had been put off began by itself");
  mapper.close_now();
  expect(mappings_to_open(one) == 1, "a close that had been put off was forgotten");
}

}  // namespace

std::span<const Scenario> mapper_scenarios() {
  static constexpr Scenario kScenarios[] = {{"ALateMappingIsUsedOrClosed", a_late_mapping_is_used_or_closed}};
  return kScenarios;
}

}  // namespace weft::test
