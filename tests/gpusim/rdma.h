#pragma once

#include <cuda.h>

#include <cstddef>

// A network card's write from host memory to this process's device memory, for programs that have no UCX. It
// returns when the card would report it complete. Only the simulator has it.
extern "C" CUresult gpusim_rdma_write(CUdeviceptr to, const void* from, std::size_t size_bytes);
