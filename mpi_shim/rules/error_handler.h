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
    is_chosen_ = other.is_chosen_;
    return *this;
  }
  ~ErrorHandler();

  // For an argument that is to serve an object of `kind`.
  static ErrorHandler checked(ErrhandlerHandle errhandler, Kind kind);
  // For an argument that may be bad, and may be for an object of any kind.
  static std::optional<ErrorHandler> if_valid(ErrhandlerHandle errhandler);
  // Gives the program a handle, which it frees.
  ErrhandlerHandle hand_out() const;

  bool is_default() const { return handle_ == predefined::kErrorsAreFatal; }
  // Whether the program has named it, for this object or for one that it was made of.
  bool is_chosen() const { return is_chosen_; }
  bool ends_job() const { return is_default() || handle_ == predefined::kErrorsAbort; }
  // Calls the program's function, if there is one, and gives the code as that has left it.
  ErrorClass notify(AnyHandle object, ErrorClass code) const;

 private:
  ErrhandlerHandle handle_ = predefined::kErrorsAreFatal;
  bool is_chosen_ = false;
};

// Where an error goes.
struct Recipient {
  ErrorHandler handler;
  AnyHandle object;
};

void comm_create_errhandler(HandleError function, ErrhandlerHandle& errhandler);
void win_create_errhandler(HandleError function, ErrhandlerHandle& errhandler);
void file_create_errhandler(HandleError function, ErrhandlerHandle& errhandler);
void session_create_errhandler(HandleError function, ErrhandlerHandle& errhandler);
void errhandler_free(ErrhandlerHandle& errhandler);

}  // namespace weft::mpi
