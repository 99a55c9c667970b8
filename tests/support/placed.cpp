#include "tests/support/placed.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <new>
#include <stdexcept>
#include <string>

namespace weft::test {
namespace {

constexpr unsigned int kAttachGlobal = 1;  // CU_MEM_ATTACH_GLOBAL

std::atomic<int> chosen_gpu = 0;

template <class... Arguments>
int try_driver(const char* name, Arguments... arguments) {
  static void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  return function != nullptr ? reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) : -1;
}

template <class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  if (const int result = try_driver(name, arguments...); result != 0) {
    const std::string cause = result < 0 ? "no CUDA driver" : "CUDA error " + std::to_string(result);
    throw std::runtime_error(std::string(name) + ": " + cause);
  }
}

void* context_of_chosen_gpu() {
  int gpus = 0;
  int device = 0;
  void* context = nullptr;
  call_driver("cuInit", 0U);
  call_driver("cuDeviceGetCount", &gpus);
  call_driver("cuDeviceGet", &device, chosen_gpu % gpus);
  call_driver("cuDevicePrimaryCtxRetain", &context, device);
  return context;
}

// If the context cannot be entered, the calls made in it fail.
class InContext {
 public:
  explicit InContext(void* context) { try_driver("cuCtxPushCurrent_v2", context); }
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    void* popped = nullptr;
    try_driver("cuCtxPopCurrent_v2", &popped);
  }
};

}  // namespace

MemoryKind memory_kind_named(std::string_view name) {
  if (name == "host") {
    return MemoryKind::kHost;
  }
  if (name == "device") {
    return MemoryKind::kDevice;
  }
  if (name == "managed") {
    return MemoryKind::kManaged;
  }
  throw std::runtime_error("'" + std::string(name) + "' is not host, device or managed");
}

void place_on_gpu(int index) {
  chosen_gpu = index;
}

PlacedBytes::PlacedBytes(MemoryKind kind, std::size_t size_bytes)
    : memory_(nullptr, Free{kind == MemoryKind::kHost ? nullptr : context_of_chosen_gpu()}) {
  size_bytes = std::max<std::size_t>(size_bytes, 1);
  if (kind == MemoryKind::kHost) {
    memory_.reset(static_cast<std::byte*>(::operator new(size_bytes)));
    return;
  }
  const InContext current(memory_.get_deleter().context);
  std::byte* memory = nullptr;
  if (kind == MemoryKind::kDevice) {
    call_driver("cuMemAlloc_v2", &memory, size_bytes);
  } else {
    call_driver("cuMemAllocManaged", &memory, size_bytes, kAttachGlobal);
  }
  memory_.reset(memory);
}

void PlacedBytes::Free::operator()(std::byte* memory) const {
  if (context == nullptr) {
    ::operator delete(memory);
    return;
  }
  const InContext current(context);
  try_driver("cuMemFree_v2", memory);
}

void PlacedBytes::write(std::size_t offset, std::span<const std::byte> from) const {
  copy(data() + offset, from.data(), from.size());
}

void PlacedBytes::read(std::size_t offset, std::span<std::byte> to) const {
  copy(to.data(), data() + offset, to.size());
}

void PlacedBytes::copy(void* to, const void* from, std::size_t size_bytes) const {
  if (size_bytes == 0) {
    return;
  }
  void* context = memory_.get_deleter().context;
  if (context == nullptr) {
    std::memcpy(to, from, size_bytes);
    return;
  }
  const InContext current(context);
  call_driver("cuMemcpy", to, from, size_bytes);
  call_driver("cuStreamSynchronize", static_cast<void*>(nullptr));
}

}  // namespace weft::test
