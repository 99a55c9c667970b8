// The way from MPI's objects to the native API, for a program that uses both.

#pragma once

#include <mpi-ext.h>

#include <optional>
#include <string>

#include "weft/error.h"
#include "weft/runtime.h"
#include "weft/window.h"

namespace weft {

namespace detail {
// For a failure that MPI's error handler has let pass.
inline void check_mpi(int code) {
  if (code != MPI_SUCCESS) {
    char text[MPI_MAX_ERROR_STRING];
    int length = 0;
    MPI_Error_string(code, text, &length);
    throw Error(Error::Kind::kInvalidArgument, text);
  }
}
}  // namespace detail

// A team of an intra-communicator's ranks, in their order. Like MPI_Comm_dup it is collective, and the two
// are independent afterwards.
inline Team team_of(const Runtime& runtime, MPI_Comm comm) {
  std::optional<Team> team;
  detail::check_mpi(MPIX_Comm_get_native(comm, &runtime, &team));
  return *team;
}

// Collective. It is the same window: an access needs an epoch, which either API may open, and the atomics of
// the two combine. MPI_Win_free ends it. It has no signals.
template <class T>
Window<T> window_of(const Runtime& runtime, MPI_Win win) {
  std::optional<UntypedWindow> window;
  detail::check_mpi(MPIX_Win_get_native(win, &runtime, &window));
  return Window<T>::over(*window);
}

}  // namespace weft
