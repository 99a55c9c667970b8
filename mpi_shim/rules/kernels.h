#pragma once

// Windows that kernels use, which is Weft's own extension. Each such window is a team of its own.

#include "mpi_shim/rules/arguments.h"
#include "mpi_shim/rules/window.h"

namespace weft::mpi {

void win_get_kernel_handle(WinHandle win, Integer signal_count, double time_limit, Integer version,
                           Integer handle_size, void* handle);
void win_check_kernels(WinHandle win);
void win_notify_kernels(Integer rank, Integer signal_index, OpHandle op, Integer value, WinHandle win);

// ---- For the other rules. The first two take a window that has `kernels`.

// Waits until the calls of this rank's kernels have taken effect, or gives the team's failure.
Status complete_kernel_calls(const Window& window);
// Collective. These two give a failure that no call has reported.
Status end_kernel_calls(Window& window);
Status end_all_kernel_calls();

}  // namespace weft::mpi
