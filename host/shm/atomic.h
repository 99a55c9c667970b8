#pragma once

#include <atomic>

namespace weft::shm {

// For the queues. The model checker in tests/model/ builds them with another header in place of this one.
template <class T>
using Atomic = std::atomic<T>;

}  // namespace weft::shm
