#pragma once

#include <c10/util/Exception.h>

#include <atomic>

#include "host/base/status.h"

namespace weft::ml::pytorch {

// Whether the program has been given a failure since it last made a group.
inline std::atomic<bool> has_raised = false;

// Python sees a torch.distributed.DistBackendError.
inline void check(const Status& status) {
  if (!status.ok()) {
    has_raised = true;
    C10_THROW_ERROR(DistBackendError, concat("weft: ", status.message()));
  }
}

template <class T>
T value_of(Result<T> result) {
  check(result.status());
  return std::move(*result);
}

}  // namespace weft::ml::pytorch
