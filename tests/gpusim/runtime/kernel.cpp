// What nvcc's generated code calls: the registration of fat binaries, kernels and variables, and launches.

#include <deque>
#include <map>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/common/machine.h"
#include "tests/gpusim/runtime/call.h"

namespace weft::gpusim::runtime {
namespace {

struct FatBinary {
  const void* image = nullptr;
  std::map<unsigned long long, CUmodule> modules;  // by context id; loaded on first use
  std::vector<void**> managed_pointers;  // through which host code reaches its __managed__ variables
};

// A kernel or a variable.
struct Symbol {
  FatBinary* binary = nullptr;
  const char* name = nullptr;
};

struct Registry {
  std::mutex mutex;
  std::deque<FatBinary> binaries;
  std::unordered_map<const void*, Symbol> symbols;  // by the address of the host's stand-in
};

// Never destroyed: exit handlers unregister after static objects are gone.
Registry& registry() {
  static auto* const object = new Registry();
  return *object;
}

void register_symbol(void** binary, const void* host_address, const char* name) {
  const std::lock_guard lock(registry().mutex);
  registry().symbols[host_address] = {reinterpret_cast<FatBinary*>(binary), name};
}

// Calls `use` with the symbol's module in the current context, and its name. No lock is held while the driver
// may wait, so that a deadlock's report sees every thread.
CUresult with_symbol(const void* host_address, cudaError_t if_unknown,
                     const std::function<CUresult(CUmodule, const char*)>& use) {
  unsigned long long context_id = 0;
  cuCtxGetId(nullptr, &context_id);
  std::unique_lock lock(registry().mutex);
  const auto found = registry().symbols.find(host_address);
  if (found == registry().symbols.end()) {
    return static_cast<CUresult>(if_unknown);
  }
  const Symbol symbol = found->second;
  if (!symbol.binary->modules.contains(context_id)) {
    lock.unlock();
    CUmodule loaded = nullptr;
    if (const CUresult result = cuModuleLoadData(&loaded, symbol.binary->image); result != CUDA_SUCCESS) {
      return result;
    }
    lock.lock();
    symbol.binary->modules.emplace(context_id, loaded);  // unless another thread was first
  }
  CUmodule module = symbol.binary->modules[context_id];
  lock.unlock();
  return use(module, symbol.name);
}

cudaError_t find_variable(const void* symbol, void** pointer, std::size_t* size_bytes) {
  return call_in_context([&] {
    return with_symbol(symbol, cudaErrorInvalidSymbol, [&](CUmodule module, const char* name) {
      return cuModuleGetGlobal(reinterpret_cast<CUdeviceptr*>(pointer), size_bytes, module, name);
    });
  });
}

cudaError_t with_variable(const void* symbol, std::size_t offset,
                          const std::function<cudaError_t(void*)>& use) {
  void* variable = nullptr;
  const cudaError_t error = find_variable(symbol, &variable, nullptr);
  return error == cudaSuccess ? use(static_cast<char*>(variable) + offset) : error;
}

CUresult read_attributes(cudaFuncAttributes& attributes, CUfunction function) {
  const auto read = [&](CUfunction_attribute attribute) {
    int value = 0;
    cuFuncGetAttribute(&value, attribute, function);
    return value;
  };
  attributes = {};
  attributes.maxThreadsPerBlock = read(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  attributes.sharedSizeBytes = read(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  attributes.localSizeBytes = read(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
  attributes.maxDynamicSharedSizeBytes = kSharedBytesPerBlock - static_cast<int>(attributes.sharedSizeBytes);
  attributes.binaryVersion = kArchitecture;
  return CUDA_SUCCESS;
}

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

// A stack, since a launch's arguments may launch kernels too.
thread_local std::deque<Configuration> configurations;

}  // namespace

cudaError_t with_kernel(const void* host_function, const std::function<CUresult(CUfunction)>& use) {
  return call_in_context([&] {
    return with_symbol(host_function, cudaErrorInvalidDeviceFunction, [&](CUmodule module, const char* name) {
      CUfunction function = nullptr;
      const CUresult result = cuModuleGetFunction(&function, module, name);
      return result == CUDA_SUCCESS ? use(function) : result;
    });
  });
}

}  // namespace weft::gpusim::runtime

using namespace weft::gpusim::runtime;

cudaError_t cudaLaunchKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                             std::size_t shared_bytes, cudaStream_t stream) {
  return with_kernel(kernel, [&](CUfunction function) {
    return cuLaunchKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes, stream,
                          arguments, nullptr);
  });
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        std::size_t shared_bytes, cudaStream_t stream) {
  return with_kernel(kernel, [&](CUfunction function) {
    return cuLaunchCooperativeKernel(function, grid.x, grid.y, grid.z, block.x, block.y, block.z,
                                     shared_bytes, stream, arguments);
  });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel, void** arguments) {
  if (config == nullptr) {
    return record(CUDA_ERROR_INVALID_VALUE);
  }
  bool is_cooperative = false;
  for (const cudaLaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    if (attribute.id != cudaLaunchAttributeCooperative) {
      weft::gpusim::unsupported(weft::concat("launch attribute ", static_cast<int>(attribute.id)));
    }
    is_cooperative = attribute.val.cooperative != 0;
  }
  const auto launch = is_cooperative ? cudaLaunchCooperativeKernel : cudaLaunchKernel;
  return launch(kernel, config->gridDim, config->blockDim, arguments, config->dynamicSmemBytes,
                config->stream);
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return with_kernel(kernel, [&](CUfunction function) {
    return attributes != nullptr ? read_attributes(*attributes, function) : CUDA_ERROR_INVALID_VALUE;
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel, int threads,
                                                          std::size_t shared_bytes) {
  return with_kernel(kernel, [&](CUfunction function) {
    return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes);
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                                   int threads, std::size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, kernel, threads, shared_bytes);
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return find_variable(symbol, pointer, nullptr);
}

cudaError_t cudaGetSymbolSize(std::size_t* size_bytes, const void* symbol) {
  return find_variable(symbol, nullptr, size_bytes);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, std::size_t size_bytes,
                               std::size_t offset, cudaMemcpyKind kind) {
  return with_variable(symbol, offset, [&](void* to) { return cudaMemcpy(to, from, size_bytes, kind); });
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, std::size_t size_bytes,
                                    std::size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return with_variable(symbol, offset,
                       [&](void* to) { return cudaMemcpyAsync(to, from, size_bytes, kind, stream); });
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, std::size_t size_bytes, std::size_t offset,
                                 cudaMemcpyKind kind) {
  return with_variable(symbol, offset, [&](void* from) { return cudaMemcpy(to, from, size_bytes, kind); });
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, std::size_t size_bytes,
                                      std::size_t offset, cudaMemcpyKind kind, cudaStream_t stream) {
  return with_variable(symbol, offset,
                       [&](void* from) { return cudaMemcpyAsync(to, from, size_bytes, kind, stream); });
}

extern "C" {

void** __cudaRegisterFatBinary(void* image) {
  const std::lock_guard lock(registry().mutex);
  return reinterpret_cast<void**>(&registry().binaries.emplace_back(FatBinary{image}));
}

void __cudaRegisterFatBinaryEnd(void** /*binary*/) {}

void __cudaUnregisterFatBinary(void** binary) {
  const std::lock_guard lock(registry().mutex);
  std::erase_if(registry().symbols, [&](const auto& entry) {
    return entry.second.binary == reinterpret_cast<FatBinary*>(binary);
  });
}

// Host code calls this before it first touches a __managed__ variable.
char __cudaInitModule(void** binary) {
  for (void** pointer : reinterpret_cast<FatBinary*>(binary)->managed_pointers) {
    if (find_variable(pointer, pointer, nullptr) != cudaSuccess) {
      return 0;
    }
  }
  return 1;
}

// Callers pass more arguments to these three, which the simulator has no use for.
void __cudaRegisterFunction(void** binary, const char* host_function, char* /*device_function*/,
                            const char* name) {
  register_symbol(binary, host_function, name);
}

void __cudaRegisterVar(void** binary, char* host_variable, char* /*device_variable*/, const char* name) {
  register_symbol(binary, host_variable, name);
}

void __cudaRegisterManagedVar(void** binary, void** host_pointer, char* /*device_variable*/,
                              const char* name) {
  register_symbol(binary, host_pointer, name);
  reinterpret_cast<FatBinary*>(binary)->managed_pointers.push_back(host_pointer);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared_bytes, cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared_bytes,
                                       cudaStream_t* stream) {
  if (configurations.empty()) {
    return cudaErrorMissingConfiguration;
  }
  const Configuration configuration = configurations.back();
  configurations.pop_back();
  *grid = configuration.grid;
  *block = configuration.block;
  *shared_bytes = configuration.shared_bytes;
  *stream = configuration.stream;
  return cudaSuccess;
}

// A kernel's handle is the address of its host function.
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* host_function) {
  *kernel = static_cast<cudaKernel_t>(const_cast<void*>(host_function));
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               std::size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"
