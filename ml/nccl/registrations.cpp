// The entry points that register buffers.

#include "ml/nccl/comm.h"

namespace weft::ml::nccl {
namespace {

Outcome add(std::string_view function, Handle handle, void* buffer, void** registration) {
  return entry(function, handle, [&](const std::shared_ptr<Comm>& comm) {
    WEFT_TRY(check_not_null(registration, "the place for the handle"));
    *registration = buffer != nullptr ? comm->add_registration(buffer) : nullptr;
    return Status();
  });
}

Outcome drop(std::string_view function, Handle handle, void* registration) {
  return entry(function, handle, [&](const std::shared_ptr<Comm>& comm) {
    return registration != nullptr ? comm->remove_registration(registration) : Status();
  });
}

}  // namespace

extern "C" {

Outcome ncclCommRegister(Handle comm, void* buffer, std::size_t /*size_bytes*/, void** registration) {
  return add(__func__, comm, buffer, registration);
}

Outcome ncclCommDeregister(Handle comm, void* registration) {
  return drop(__func__, comm, registration);
}

Outcome ncclCommWindowRegister(Handle comm, void* buffer, std::size_t /*size_bytes*/, void** window,
                               int /*flags*/) {
  return add(__func__, comm, buffer, window);
}

Outcome ncclCommWindowDeregister(Handle comm, void* window) {
  return drop(__func__, comm, window);
}

Outcome ncclWinGetUserPtr(Handle handle, void* window, void** buffer) {
  return entry(__func__, handle, [&](const std::shared_ptr<Comm>& comm) {
    WEFT_TRY(check_not_null(buffer, "outUserPtr"));
    Result<void*> found = comm->find_registration(window);
    *buffer = found.ok() ? *found : nullptr;
    return found.status();
  });
}

}  // extern "C"

}  // namespace weft::ml::nccl
