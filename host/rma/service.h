#pragma once

#include <optional>

#include "host/messaging/messenger.h"
#include "host/rma/terms.h"

namespace weft::shm {
class Neighbourhood;
}

namespace weft::rma {

// What all windows of a lane share. runtime::Instance has one.
class Service {
 public:
  // `neighbourhood` is null where nothing goes through shared memory.
  Service(Messenger& messenger, shm::Neighbourhood* neighbourhood);

  // This process's memory in a window; nothing if it has no such window, or no longer.
  std::optional<Buffer> local_memory(WindowId id) const;
};

}  // namespace weft::rma
