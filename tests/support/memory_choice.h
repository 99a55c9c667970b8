#pragma once

// Where the command line of a test job puts each rank's buffers: --memory=SEND:RECEIVE,...
//
// SEND and RECEIVE are host, device or managed. The ranks take the pairs, and the GPUs, in turn.

#include <string>

#include "tests/support/placed.h"

namespace weft::test {

// Removes the option if it is the last argument, and gives its value, or else that for the host.
std::string take_memory_option(int& argc, char** argv);
void choose_memory(const std::string& option, int rank);

// A buffer that is both read and written counts as a receive buffer.
MemoryKind send_memory();
MemoryKind receive_memory();
bool any_rank_uses_a_gpu();

template <class T>
Placed<T> to_send(const std::vector<T>& values) {
  return {send_memory(), values};
}

template <class T>
Placed<T> to_receive(const std::vector<T>& before) {
  return {receive_memory(), before};
}

// Zeros.
inline Placed<int> room_for(std::size_t count) {
  return to_receive(std::vector<int>(count));
}

}  // namespace weft::test
