#pragma once

#include "tests/model/checker.h"

namespace weft::shm {

template <class T>
using Atomic = model::Atomic<T>;

}  // namespace weft::shm
