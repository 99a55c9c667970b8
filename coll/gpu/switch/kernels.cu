// The entry points that need sm_90. They have an image of their own, which only a team with a switch loads.

#include "coll/gpu/switch/through_switch.cuh"

namespace weft::coll::gpu {

extern "C" __global__ void __launch_bounds__(kBlockThreads, 1)
    weft_collective_switch(const __grid_constant__ KernelArguments call,
                           const __grid_constant__ SwitchArguments area) {
  Session::run<ThroughSwitch>(call, area);
}

// Writes one word to every rank, and waits for nothing.
extern "C" __global__ void weft_trial_multicast(std::uint64_t* to_all, std::uint64_t word) {
  store_to_all(to_all, word);
}

}  // namespace weft::coll::gpu
