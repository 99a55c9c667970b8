// Stream-ordered allocation. A pool keeps nothing back: freed memory returns to the card at once.

#include <span>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/allocation.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/capture.h"
#include "tests/gpusim/driver/device.h"

namespace weft::gpusim {
namespace {

struct Pools {
  HandleTable<CUmemoryPool, Pool> all;
  std::map<CUdevice, CUmemoryPool> defaults;
  std::map<CUdevice, CUmemoryPool> chosen;
};

Pools& pools() {
  return instance<Pools>();
}

CUmemoryPool create_pool(Context& context, std::size_t most_bytes = 0) {
  const auto pool = std::make_shared<Pool>(Pool{.context = &context, .most_bytes = most_bytes});
  pool->granted_devices.set(context.device);
  return pools().all.add(pool);
}

CUmemoryPool default_pool(CUdevice device) {
  Context& context = primary_context(device);
  CUmemoryPool& pool = pools().defaults[device];
  if (pool == nullptr) {
    pool = create_pool(context);
  }
  return pool;
}

CUmemoryPool current_pool(CUdevice device) {
  const auto found = pools().chosen.find(device);
  return found != pools().chosen.end() ? found->second : default_pool(device);
}

std::uint64_t used_bytes(const Pool& pool) {
  std::uint64_t bytes = 0;
  for (const auto& [base, allocation] : allocations().all()) {
    bytes += allocation->pool.get() == &pool ? allocation->window.size_bytes : 0;
  }
  return bytes;
}

std::shared_ptr<Stream> find_uncaptured_stream(CUstream handle) {
  auto stream = find_stream(handle);
  if (capture_point(*stream)) {
    unsupported("allocating or freeing in a captured stream");
  }
  return stream;
}

void allocate_from(CUmemoryPool handle, CUdeviceptr* pointer, std::size_t size_bytes) {
  const std::shared_ptr<Pool>& pool = pools().all.find(handle);
  require(pointer != nullptr);
  require(pool->most_bytes == 0 || size_bytes <= pool->most_bytes - used_bytes(*pool),
          CUDA_ERROR_OUT_OF_MEMORY);
  const AllocationPointer allocation = allocations().allocate(Allocation::kPool, *pool->context, size_bytes);
  allocation->pool = pool;
  *pointer = allocation->window.base;
}

}  // namespace
}  // namespace weft::gpusim

using namespace weft::gpusim;

CUresult cuMemAllocAsync(CUdeviceptr* pointer, std::size_t size_bytes, CUstream stream) {
  return call([&] {
    allocate_from(current_pool(find_uncaptured_stream(stream)->context().device), pointer, size_bytes);
  });
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* pointer, std::size_t size_bytes, CUmemoryPool pool,
                                 CUstream stream) {
  return call([&] {
    find_uncaptured_stream(stream);
    allocate_from(pool, pointer, size_bytes);
  });
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
  return call([&] {
    const auto free =
        [allocation = allocations().find_base(pointer, {Allocation::kDevice, Allocation::kPool})](Stream&) {
          const std::lock_guard lock(driver().mutex);
          allocations().free(*allocation);
        };
    find_uncaptured_stream(stream)->enqueue({"a free", free});
  });
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool* pool, CUdevice device) {
  return call([&] { give(pool, default_pool(device)); });
}

CUresult cuDeviceGetMemPool(CUmemoryPool* pool, CUdevice device) {
  return call([&] { give(pool, current_pool(device)); });
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  return call([&] {
    require(pools().all.find(pool)->context == &primary_context(device));
    pools().chosen[device] = pool;
  });
}

CUresult cuMemPoolCreate(CUmemoryPool* pool, const CUmemPoolProps* properties) {
  return call([&] {
    require(pool != nullptr && properties != nullptr &&
            properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED);
    require(properties->handleTypes == CU_MEM_HANDLE_TYPE_NONE, CUDA_ERROR_NOT_SUPPORTED);
    *pool = create_pool(context_at(properties->location), properties->maxSize);
  });
}

// The pool's allocations stay valid.
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
  return call([&] {
    require(pool != default_pool(pools().all.find(pool)->context->device));
    std::erase_if(pools().chosen, [&](const auto& entry) { return entry.second == pool; });
    pools().all.remove(pool);
  });
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, std::size_t /*least_bytes*/) {
  return call([&] { pools().all.find(pool); });
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void* value) {
  return call([&] {
    require(value != nullptr);
    if (attribute != CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
      unsupported(weft::concat("setting pool attribute ", static_cast<int>(attribute)));
    }
    pools().all.find(pool)->release_threshold_bytes = *static_cast<cuuint64_t*>(value);
  });
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void* value) {
  return call([&] {
    const Pool& pool = *pools().all.find(handle);
    if (attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
      give(static_cast<cuuint64_t*>(value), pool.release_threshold_bytes);
    } else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT ||
               attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) {
      give(static_cast<cuuint64_t*>(value), used_bytes(pool));
    } else {
      unsupported(weft::concat("pool attribute ", static_cast<int>(attribute)));
    }
  });
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc* grants, std::size_t count) {
  return call([&] {
    Pool& pool = *pools().all.find(handle);
    require(grants != nullptr);
    for (const CUmemAccessDesc& grant : std::span(grants, count)) {
      require(&context_at(grant.location) != pool.context ||
              grant.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
      apply_grant(grant, *pool.context, pool.granted_devices);
    }
  });
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags* flags, CUmemoryPool pool, CUmemLocation* location) {
  return call([&] {
    require(location != nullptr);
    give(flags, access_of(*location, pools().all.find(pool)->granted_devices));
  });
}
