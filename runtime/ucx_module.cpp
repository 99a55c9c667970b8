#include "runtime/ucx_module.h"

#include <dlfcn.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "host/base/descriptor.h"
#include "runtime/cuda_signs.h"
#include "runtime/installation.h"
#include "runtime/rdma_signs.h"
#include "runtime/ucx_cuda_calls.h"

namespace weft::runtime {
namespace {

struct Variable {
  const char* name;
  const char* entry;
};

// What UCX reads while it is loaded, before any of its functions could be called.
std::vector<Variable> load_time_defaults(ucx::Gpu gpu) {
  // Else it takes over SIGSEGV, SIGBUS, SIGILL, SIGFPE and SIGHUP.
  std::vector<Variable> defaults = {{"UCX_HANDLE_ERRORS", "UCX_HANDLE_ERRORS=none"},
                                    {"UCX_DEBUG_SIGNO", "UCX_DEBUG_SIGNO=0"}};
  // It patches the C library's memory calls, which is slow, for a registration cache that only RDMA needs.
  if (!has_rdma_devices()) {
    defaults.push_back({"UCX_MEM_EVENTS", "UCX_MEM_EVENTS=n"});
  }
  // Loading either of these modules initialises CUDA.
  if (!ucx::needs_cuda_modules(gpu)) {
    defaults.push_back({"UCX_MODULES", "UCX_MODULES=^cuda,gda"});
  }
  return defaults;
}

// Adds those variables that the user has not set, while it lives. It swaps the whole environment, since
// setenv() may free an array that another thread is reading.
class LoadEnvironment {
 public:
  explicit LoadEnvironment(ucx::Gpu gpu) {
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      entries().push_back(*entry);
    }
    for (const Variable& variable : load_time_defaults(gpu)) {
      if (std::getenv(variable.name) == nullptr) {
        entries().push_back(const_cast<char*>(variable.entry));
        added_.push_back(variable.name);
      }
    }
    entries().push_back(nullptr);
    original_ = std::exchange(environ, entries().data());
  }
  LoadEnvironment(const LoadEnvironment&) = delete;
  LoadEnvironment& operator=(const LoadEnvironment&) = delete;

  ~LoadEnvironment() {
    if (environ == entries().data()) {
      environ = original_;
      return;
    }
    // Someone has added a variable meanwhile, which must stay.
    for (const char* name : added_) {
      unsetenv(name);
    }
  }

 private:
  // Outlives the swap, for readers on other threads. A process loads the module once.
  static std::vector<char*>& entries() {
    static std::vector<char*> kept;
    return kept;
  }

  char** original_ = nullptr;
  std::vector<const char*> added_;
};

// The module is never closed: UCX keeps hooks in the C library.
Result<const ucx::Module*> load_module(ucx::Gpu gpu) {
  Result<std::string> path = find_installed("weft/libweft_ucx.so");
  if (!path.ok()) {
    return error(Code::kUnsupported, "this job needs UCX, but Weft was built without it (",
                 path.status().message(), "); install UCX and build Weft again");
  }
  const LoadEnvironment environment(gpu);
  void* library = dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    return error(Code::kSystem, "this job needs UCX, but ", *path, " cannot be loaded: ", dlerror(),
                 "; install UCX 1.13 or later, or name its folder in LD_LIBRARY_PATH");
  }
  const auto* module = static_cast<const ucx::Module*>(dlsym(library, ucx::kModuleSymbol));
  const std::string_view interface_id = module == nullptr ? "of no known version" : module->interface_id;
  if (interface_id != ucx::kInterfaceId) {
    return error(Code::kMismatch, "this job needs UCX, but ", *path, " is from another build of Weft: it is ",
                 interface_id, ", and the library is ", ucx::kInterfaceId, "; install both from one build");
  }
  return module;
}

// UCX aborts the process if it cannot start its thread. These are what it takes with one TCP device.
Status check_room_for_ucx() {
  constexpr std::size_t kDescriptors = 16;
  constexpr std::size_t kMemoryBytes = 48 << 20;
  std::vector<Descriptor> spare;
  while (spare.size() < kDescriptors) {
    if (!spare.emplace_back(eventfd(0, EFD_CLOEXEC))) {
      return errno_error(concat("UCX needs ", kDescriptors, " more descriptors to start"));
    }
  }
  void* memory = mmap(nullptr, kMemoryBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) {
    return errno_error(concat("UCX needs ", kMemoryBytes, " more bytes to start"));
  }
  munmap(memory, kMemoryBytes);
  return {};
}

// The first caller decides whether UCX has its CUDA modules.
Result<const ucx::Module*>& module_for(ucx::Gpu gpu) {
  static Result<const ucx::Module*> module = load_module(gpu);
  return module;
}

// For a program that uses CUDA. Without GPUDirect RDMA, UCX would copy through the host as Weft does, but
// wait for each copy, and abort the process at a CUDA error.
ucx::Gpu gpu_policy(const Settings& settings, const std::string& system_root) {
  if (settings.gpu == 0 || settings.ucx_gpu == Settings::kUcxGpuOff) {
    return ucx::Gpu::kOff;
  }
  if (settings.ucx_gpu == Settings::kUcxGpuOn) {
    return ucx::Gpu::kAlways;
  }
  if (!has_rdma_devices(system_root)) {
    return ucx::Gpu::kNoRdmaDevice;
  }
  return has_gpudirect_driver(system_root) ? ucx::Gpu::kWithRdma : ucx::Gpu::kNoGpuDirectDriver;
}

ucx::Rma rma_policy(const Settings& settings) {
  if (settings.ucx_rma == Settings::kRmaAuto) {
    return ucx::Rma::kWithRdma;
  }
  return settings.ucx_rma == Settings::kRmaOn ? ucx::Rma::kAlways : ucx::Rma::kNever;
}

ucx::Options options_for(ucx::Reach reach, ucx::Gpu gpu, const Settings& settings) {
  ucx::Options options{reach, rma_policy(settings), gpu};
#if WEFT_HAVE_CUDA
  options.open_cuda_calls = open_cuda_calls;
#endif
  return options;
}

}  // namespace

Result<std::unique_ptr<Transport>> open_ucx_transport(TransportClient& client, ProcessId self,
                                                      ucx::Reach reach, const Settings& settings,
                                                      const std::string& system_root) {
  ucx::Gpu gpu = gpu_policy(settings, system_root);
  if (gpu == ucx::Gpu::kWithRdma && !program_shows_use_of_cuda()) {
    gpu = ucx::Gpu::kUnexpected;
  }
  WEFT_TRY(check_room_for_ucx());
  Result<const ucx::Module*>& module = module_for(gpu);
  WEFT_TRY(module.status());
  return (*module)->open_transport(client, self, options_for(reach, gpu, settings));
}

Status check_ucx_loads(const Settings& settings) {
  return module_for(gpu_policy(settings, "")).status();
}

Status check_ucx_gpu_support(const Settings& settings, const std::string& system_root) {
  const ucx::Gpu gpu = gpu_policy(settings, system_root);
  Result<const ucx::Module*>& module = module_for(gpu);
  WEFT_TRY(module.status());
  return (*module)->check_gpu_support(options_for(ucx::Reach::kThisMachine, gpu, settings));
}

}  // namespace weft::runtime
