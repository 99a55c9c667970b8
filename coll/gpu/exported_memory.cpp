#include "coll/gpu/exported_memory.h"

#include <algorithm>
#include <mutex>
#include <vector>

#include "device/pointer.h"

namespace weft::coll::gpu {
namespace {

struct Spares {
  std::mutex mutex;
  std::vector<ExportedMemory> memory;
};

// It is never destroyed, so that exit handlers may end an engine.
Spares& the_spares() {
  static auto* const spares = new Spares;
  return *spares;
}

std::optional<ExportedMemory> take_spare(const device::Context& context, std::size_t size_bytes) {
  Spares& spares = the_spares();
  const std::lock_guard<std::mutex> held(spares.mutex);
  const auto found = std::ranges::find_if(spares.memory, [&](const ExportedMemory& spare) {
    // After a reset the address may be another allocation's.
    const device::PointerFacts facts = device::examine(context.driver(), device::as_pointer(spare.address));
    return spare.size_bytes == size_bytes && facts.context == context.handle() &&
           facts.buffer_id == spare.buffer_id;
  });
  if (found == spares.memory.end()) {
    return std::nullopt;
  }
  const ExportedMemory taken = *found;
  spares.memory.erase(found);
  return taken;
}

}  // namespace

Result<ExportedMemory> ExportedMemory::take(const device::Context& context, std::size_t size_bytes) {
  if (const std::optional<ExportedMemory> spare = take_spare(context, size_bytes)) {
    return *spare;
  }
  device::Owned<CUdeviceptr> owned;
  WEFT_TRY(context.allocate(owned, size_bytes));
  ExportedMemory made{.address = owned.get(), .size_bytes = size_bytes};
  WEFT_TRY(context.driver().call(&device::Driver::ipc_get_mem_handle, &made.handle, made.address));
  made.buffer_id = device::examine(context.driver(), device::as_pointer(made.address)).buffer_id;
  owned.abandon();
  return made;
}

void ExportedMemory::pass_on() const {
  Spares& spares = the_spares();
  const std::lock_guard<std::mutex> held(spares.mutex);
  spares.memory.push_back(*this);
}

}  // namespace weft::coll::gpu
