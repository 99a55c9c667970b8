#pragma once

#include <c10/util/Exception.h>

#include "host/base/status.h"

namespace weft::ml::pytorch {

// Python sees a torch.distributed.DistBackendError.
inline void check(const Status& status) {
  if (!status.ok()) {
    C10_THROW_ERROR(DistBackendError, concat("weft: ", status.message()));
  }
}

template <class T>
T value_of(Result<T> result) {
  check(result.status());
  return std::move(*result);
}

}  // namespace weft::ml::pytorch
