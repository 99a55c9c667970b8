#include "tests/gpusim/driver/context.h"

#include <algorithm>
#include <array>
#include <deque>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"
#include "tests/gpusim/driver/module.h"
#include "tests/gpusim/driver/stream.h"

namespace weft::gpusim {
namespace {

struct Contexts {
  std::array<Context, kMostDevices> primary;
  std::deque<Context> created;
  std::uint64_t last_id = 0;
};

// Without a destructor, so that exit handlers can still use it.
struct ContextStack {
  std::array<Context*, 64> entries{};
  std::size_t depth = 0;

  Context* top() const { return depth == 0 ? nullptr : entries[depth - 1]; }

  void push(Context& context) {
    require(depth < entries.size(), CUDA_ERROR_OUT_OF_MEMORY);
    entries[depth++] = &context;
  }
};

thread_local ContextStack stack;

Context* find_among(auto& contexts, CUcontext handle) {
  const auto found = std::find_if(contexts.begin(), contexts.end(),
                                  [&](Context& context) { return context.handle() == handle; });
  return found != contexts.end() ? &*found : nullptr;
}

Context& find_context(CUcontext handle) {
  Context* context = find_among(instance<Contexts>().primary, handle);
  context = context != nullptr ? context : find_among(instance<Contexts>().created, handle);
  require(context != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  return *context;
}

void activate(Context& context) {
  context.is_active = true;
  context.id = ++instance<Contexts>().last_id;
}

// A null handle means the current context.
Context& active_context(CUcontext handle = nullptr) {
  require(handle != nullptr || stack.top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
  Context& context = handle != nullptr ? find_context(handle) : *stack.top();
  require(context.is_active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
  return context;
}

void reset(Context& context) {
  context.fault = CUDA_ERROR_CONTEXT_IS_DESTROYED;  // cancels its kernels
  destroy_streams(context);
  destroy_events(context);
  destroy_modules(context);
  allocations().remove_all(context);
  if (&context == &primary_context(context.device)) {
    for (Context& other : instance<Contexts>().primary) {
      other.enabled_peers.reset(context.device);
    }
  }
  context.enabled_peers.reset();
  context.is_active = false;
  context.flags = 0;
  context.fault = CUDA_SUCCESS;
}

void set_flags(Context& context, unsigned flags) {
  require((flags & ~CU_CTX_FLAGS_MASK) == 0 && (flags & CU_CTX_MAP_HOST) == 0);
  context.flags = flags;
}

}  // namespace

void Context::require_healthy() const {
  const CUresult result = fault;
  require(result == CUDA_SUCCESS, result);
}

Context& primary_context(CUdevice device) {
  card_of(device);
  Context& context = instance<Contexts>().primary[device];
  context.device = device;
  return context;
}

void require_no_fault() {
  if (stack.top() != nullptr) {
    stack.top()->require_healthy();
  }
}

Context& current_context() {
  if (stack.top() == nullptr) {
    refuse(CUDA_ERROR_INVALID_CONTEXT, "the thread has no current context");
  }
  Context& context = active_context();
  context.require_healthy();
  return context;
}

}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return call([&] {
    Context& context = primary_context(device);
    give(handle, context.handle());
    ++context.references;
    if (!context.is_active) {
      activate(context);
    }
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return call([&] {
    Context& context = primary_context(device);
    require(context.references > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--context.references == 0) {
      reset(context);
    }
  });
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  return call([&] { reset(primary_context(device)); });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  return call([&] {
    give(flags, primary_context(device).flags);
    give(is_active, primary_context(device).is_active);
  });
}

CUresult cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  return call([&] { set_flags(primary_context(device), flags); });
}

CUresult cuCtxCreate(CUcontext* handle, CUctxCreateParams* parameters, unsigned flags, CUdevice device) {
  return call([&] {
    card_of(device);
    require(handle != nullptr && (flags & ~CU_CTX_FLAGS_MASK) == 0);
    require(parameters == nullptr ||
                (parameters->execAffinityParams == nullptr && parameters->cigParams == nullptr),
            CUDA_ERROR_NOT_SUPPORTED);
    Context& context = instance<Contexts>().created.emplace_back();
    context.device = device;
    context.flags = flags & ~CU_CTX_MAP_HOST;
    stack.push(context);
    activate(context);
    *handle = context.handle();
  });
}

// The call's form before CUDA 13.
extern "C" CUresult cuCtxCreate_v2(CUcontext* handle, unsigned flags, CUdevice device) {
  return cuCtxCreate(handle, nullptr, flags, device);
}

CUresult cuCtxDestroy(CUcontext handle) {
  return call([&] {
    Context* context = find_among(instance<Contexts>().created, handle);
    require(context != nullptr && context->is_active, CUDA_ERROR_INVALID_CONTEXT);
    reset(*context);
    stack.depth -= stack.top() == context ? 1 : 0;
  });
}

CUresult cuCtxPushCurrent(CUcontext handle) {
  return call([&] { stack.push(find_context(handle)); });
}

CUresult cuCtxPopCurrent(CUcontext* handle) {
  return call([&] {
    require(stack.top() != nullptr, CUDA_ERROR_INVALID_CONTEXT);
    give_if_wanted(handle, stack.top()->handle());
    --stack.depth;
  });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return call([&] {
    Context* context = handle != nullptr ? &find_context(handle) : nullptr;
    stack.depth -= stack.depth > 0 ? 1 : 0;
    if (context != nullptr) {
      stack.push(*context);
    }
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return call([&] { give(handle, stack.top() != nullptr ? stack.top()->handle() : nullptr); });
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext handle) {
  return call([&] { give(device, active_context(handle).device); });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return cuCtxGetDevice_v2(device, nullptr);
}

CUresult cuCtxGetId(CUcontext handle, unsigned long long* id) {
  return call([&] { give(id, active_context(handle).id); });
}

CUresult cuCtxGetFlags(unsigned* flags) {
  return call([&] { give(flags, active_context().flags | CU_CTX_MAP_HOST); });
}

CUresult cuCtxSetFlags(unsigned flags) {
  return call([&] { set_flags(active_context(), flags); });
}

CUresult cuCtxSynchronize_v2(CUcontext handle) {
  return call(
      [&] {
        Context& context = active_context(handle);
        require_no_capture_in(context);
        synchronize(context);
      },
      "cuCtxSynchronize");
}

CUresult cuCtxSynchronize() {
  return cuCtxSynchronize_v2(nullptr);
}

CUresult cuCtxEnablePeerAccess(CUcontext peer_handle, unsigned flags) {
  return call([&] {
    Context& context = current_context();
    const CUdevice peer = find_context(peer_handle).device;
    require(flags == 0);
    require(peer != context.device, CUDA_ERROR_INVALID_DEVICE);
    require(machine().peer_access != PeerAccess::kNone, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    require(!context.enabled_peers[peer], CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    context.enabled_peers.set(peer);
  });
}

CUresult cuCtxDisablePeerAccess(CUcontext peer_handle) {
  return call([&] {
    Context& context = current_context();
    const CUdevice peer = find_context(peer_handle).device;
    require(context.enabled_peers[peer], CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    context.enabled_peers.reset(peer);
  });
}
