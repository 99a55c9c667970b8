#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tests/gpusim/driver/span.h"

// A network card's writes to device memory, under --reorder-rdma-writes.
//
// CUDA orders such a write, once it is complete, before later work and before the return of
// cuFlushGPUDirectRDMAWrites, but not before the loads of a kernel that is running. So while kernels run, the
// bytes are held back until one of those needs them, or else until the watchdog's ticks let them through,
// newest first. Only the first two functions are called without the driver's mutex.
namespace weft::gpusim {

// Whether the code at that address stands for a network card: UCX's CUDA module, in that mode.
bool is_network_card(const void* caller);
// For a stream's thread, before it reads or writes these.
void land_rdma_writes(std::initializer_list<const Span*> spans);

void write_by_rdma(const Span& to, std::span<const std::byte> bytes);

// Gives the number of writes so far, all of which the kernel must see.
std::uint64_t note_kernel_start();
void note_kernel_end();
// Those among the first `count`.
void land_rdma_writes(const Allocation& allocation, std::uint64_t count);

// True if any were held.
bool tick_rdma_writes();

}  // namespace weft::gpusim
