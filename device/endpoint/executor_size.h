#pragma once

namespace weft::device::endpoint {

// With this many blocks to a multiprocessor, one fits in the room that weft::launch() leaves.
constexpr unsigned int kExecutorThreads = 256;
constexpr unsigned int kExecutorsPerMultiprocessor = 4;

}  // namespace weft::device::endpoint
