#pragma once

#include <utility>

#include "mpi_shim/rules/callbacks.h"

namespace weft::mpi {

// A hold on an error handler. One that the program made lives while it has a handle or a holder.
class ErrorHandler {
 public:
  ErrorHandler() = default;
  ErrorHandler(const ErrorHandler& other);
  ErrorHandler& operator=(ErrorHandler other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~ErrorHandler();

  // For an argument that is to serve an object of `kind`.
  static ErrorHandler checked(ErrhandlerHandle errhandler, Kind kind);
  // Gives the program a handle, which it frees.
  ErrhandlerHandle hand_out() const;

  bool is_default() const { return handle_ == predefined::kErrorsAreFatal; }
  bool ends_job() const { return is_default() || handle_ == predefined::kErrorsAbort; }
  // Calls the program's function, if there is one.
  void notify(AnyHandle object, ErrorClass code) const;

 private:
  ErrhandlerHandle handle_ = predefined::kErrorsAreFatal;
};

// Where an error goes.
struct Recipient {
  ErrorHandler handler;
  AnyHandle object;
};

void comm_create_errhandler(HandleError function, ErrhandlerHandle& errhandler);
void win_create_errhandler(HandleError function, ErrhandlerHandle& errhandler);
void errhandler_free(ErrhandlerHandle& errhandler);

}  // namespace weft::mpi
