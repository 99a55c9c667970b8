// Kernels for test_compilers.py, which only compiles them. Their blocks may have 1024 threads, which leaves
// each thread 64 registers.

#include <cooperative_groups.h>

#include "weft/device.cuh"

namespace cg = cooperative_groups;
using weft::Rank;
using weft::device::Compare;
using weft::device::Span;
using weft::device::Window;

#define KERNEL extern "C" __global__ void __launch_bounds__(1024, 1)

KERNEL thread_transfers(Window<double> window, Rank peer, Span<double> data) {
  window.put_value(peer, threadIdx.x, window.get_value(peer, 0));
  window.put(peer, 1, data);
  window.get(peer, 2, data);
}

KERNEL block_transfers(Window<float> window, Rank peer, Span<float> data, weft::device::Strides strides) {
  const cg::thread_block block = cg::this_thread_block();
  window.put_signal(block, peer, 0, data, window.team().signal(0).set(1));
  window.start_get(block, peer, 1, data);
  window.put_strided(block, peer, 2, data.data(), strides);
  window.team().quiet(block);
}

KERNEL signals_and_waits(Window<int> window, Rank peer, int* out) {
  const weft::device::Team team = window.team();
  team.fence();
  team.notify(peer, team.signal(0).add(1));
  if (team.signal(0).wait_at_least(cg::this_thread_block(), 1) && window.wait_until(0, Compare::kEqual, 1)) {
    *out = team.signals(1, 4).wait_any(Compare::kGreater, 0);
  }
}

KERNEL atomics(Window<unsigned long long> window, Rank peer, unsigned long long* out) {
  window.as<float>().add(peer, 0, 1);
  *out = window.compare_and_swap(peer, 1, 0, window.fetch_add(peer, 2, 1));
}

// The control, which the test must find fault with.
KERNEL needs_a_stack(int* data) {
  volatile int copies[64];
  copies[data[0]] = 1;
  data[0] = copies[data[1]];
}
