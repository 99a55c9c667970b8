#include "mpi_shim/rules/kernels.h"

#include <algorithm>
#include <cstring>

#include "mpi_shim/rules/process.h"
#include "runtime/kernels/endpoint.h"

namespace weft::mpi {

using runtime::KernelEndpoint;

struct WindowKernels {
  std::shared_ptr<KernelEndpoint> endpoint;
  KernelEndpoint::Options options;
};

namespace {

namespace abi = device::abi;

constexpr double kLongestSeconds = 1e9;  // its nanoseconds fit in 63 bits

struct HandleArguments {
  Integer signal_count;
  double time_limit;
  Integer version;
  Integer handle_size;
  void* handle;
};

void check_layout(const HandleArguments& given) {
  if (given.version != abi::kVersion) {
    reject_value(ErrorClass::kArg, "version", given.version, "but this library's handles have version ",
                 abi::kVersion, "; build the program and its kernels with its headers");
  }
  if (given.handle == nullptr && given.handle_size != 0) {
    reject(ErrorClass::kArg, "handle is a null pointer, but handle_size is ", given.handle_size);
  }
  if (given.handle != nullptr && given.handle_size != sizeof(abi::WindowHandle)) {
    reject_value(ErrorClass::kArg, "handle_size", given.handle_size, "but a weft::device::Window has ",
                 sizeof(abi::WindowHandle), " bytes");
  }
}

KernelEndpoint::Options checked_options(const HandleArguments& given) {
  check_layout(given);
  check_count(given.signal_count, "signal_count");
  if (!(given.time_limit >= 0)) {
    reject(ErrorClass::kArg, "time_limit is ", std::to_string(given.time_limit),
           ", but it takes seconds, or 0 for no limit");
  }
  KernelEndpoint::Options options;
  options.signal_count = static_cast<std::uint32_t>(given.signal_count);
  options.time_limit = std::chrono::ceil<std::chrono::nanoseconds>(
      std::chrono::duration<double>(std::min(given.time_limit, kLongestSeconds)));
  options.needs_context = given.handle != nullptr;
  return options;
}

ContextId context_of(const Window& window) {
  return ContextId{static_cast<std::uint64_t>(window.engine->id())};
}

// A rank with a bad argument still takes part, so that the others fail too and do not wait for it.
void start_together(Window& window, const HandleArguments& given) {
  KernelEndpoint::Options options;
  std::optional<Error> own_error;
  try {
    options = checked_options(given);
  } catch (const Error& refusal) {
    own_error = refusal;
    options.objection = Status(Code::kInvalidArgument, refusal.message);
  }
  auto created = KernelEndpoint::create(process().instance->kernels(), window.engine->group(),
                                        context_of(window), options);
  if (own_error) {
    throw Error(*own_error);
  }
  check(created.status());
  if (const Status added = (*created)->add_window(*window.engine); !added.ok()) {
    static_cast<void>((*created)->free());  // the first failure is the one to report
    check(added);
  }
  window.kernels = std::make_shared<WindowKernels>(WindowKernels{std::move(*created), options});
  process().kernel_windows.emplace(context_of(window), &window);
}

void check_same(const KernelEndpoint::Options& first, const KernelEndpoint::Options& now) {
  if (now.signal_count != first.signal_count) {
    reject(ErrorClass::kArg, "signal_count is ", now.signal_count, ", but it was ", first.signal_count,
           " in the first call for win");
  }
  if (now.time_limit != first.time_limit) {
    reject(ErrorClass::kArg, "time_limit is ", now.time_limit.count(), " ns, but it was ",
           first.time_limit.count(), " ns in the first call for win");
  }
}

KernelEndpoint& endpoint_of(const Window& window) {
  if (window.kernels == nullptr) {
    reject(ErrorClass::kWin, "win has not been given to MPIX_Win_get_kernel_handle");
  }
  return *window.kernels->endpoint;
}

}  // namespace

void win_get_kernel_handle(WinHandle win, Integer signal_count, double time_limit, Integer version,
                           Integer handle_size, void* handle) {
  Window& shared = window(win);
  if (shared.flavour == Window::Flavour::kDynamic) {
    reject(ErrorClass::kRmaFlavor, "win was made by MPI_Win_create_dynamic, and kernels need fixed regions");
  }
  const HandleArguments given{signal_count, time_limit, version, handle_size, handle};
  if (shared.kernels == nullptr) {
    start_together(shared, given);
  } else {
    check_same(shared.kernels->options, checked_options(given));
  }
  if (handle != nullptr) {
    Result<abi::WindowHandle> made = endpoint_of(shared).window(*shared.engine);
    check(made.status());
    std::memcpy(handle, &*made, sizeof(abi::WindowHandle));
  }
}

void win_check_kernels(WinHandle win) {
  check(endpoint_of(window(win)).failure());
}

void win_notify_kernels(Integer rank, Integer signal_index, OpHandle op, Integer value, WinHandle win) {
  const Window& target = window(win);
  KernelEndpoint& endpoint = endpoint_of(target);
  const std::uint32_t signal_count = target.kernels->options.signal_count;
  if (signal_index < 0 || signal_index >= signal_count) {
    reject_value(ErrorClass::kArg, "signal_index", signal_index, "but win's signal_count is ", signal_count);
  }
  if (op != predefined::kReplace && op != predefined::kSum) {
    reject(ErrorClass::kOp, "op is neither MPI_REPLACE nor MPI_SUM");
  }
  if (const std::optional<int> member = target.checked_rank(rank, "rank")) {
    const abi::Change change = op == predefined::kSum ? abi::Change::kAdd : abi::Change::kSet;
    check(endpoint.notify(
        *member, {change, static_cast<std::uint32_t>(signal_index), static_cast<std::uint64_t>(value)}));
  }
}

Status complete_kernel_calls(const Window& window) {
  KernelEndpoint& endpoint = *window.kernels->endpoint;
  const Status outcome = endpoint.quiet();
  // Asking for the failure makes it count as reported.
  const Status failure = endpoint.failure();
  return failure.ok() ? outcome : failure;
}

Status end_kernel_calls(Window& window) {
  process().kernel_windows.erase(context_of(window));
  const std::shared_ptr<WindowKernels> ending = std::move(window.kernels);
  return ending->endpoint->free();
}

// All ranks take their windows in the order of the contexts, so that none waits for another in a circle.
Status end_all_kernel_calls() {
  Status first_failure;
  while (!process().kernel_windows.empty()) {
    const Status outcome = end_kernel_calls(*process().kernel_windows.begin()->second);
    if (first_failure.ok()) {
      first_failure = outcome;
    }
  }
  return first_failure;
}

}  // namespace weft::mpi
