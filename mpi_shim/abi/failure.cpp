#include "mpi_shim/abi/failure.h"

#include "generated_codecs.h"
#include "mpi_shim/rules/error_handling.h"

namespace weft::mpi::abi {
namespace {

int raise_as_code(Error error, const char* function, AnyHandle object) {
  error.error_class = ErrorCodec::nearest(error.error_class);
  raise(error, function, object);
  return ErrorCodec::encode<int>(error.error_class);
}

Error not_implemented() {
  return {ErrorClass::kUnsupportedOperation, "Weft does not implement this function"};
}

}  // namespace

AnyHandle comm_of(MPI_Comm comm) noexcept {
  return CommCodec::decode(comm);
}

AnyHandle comm_of(const MPI_Comm* comm) noexcept {
  return comm_of(comm == nullptr ? MPI_COMM_NULL : *comm);
}

AnyHandle win_of(MPI_Win win) noexcept {
  return WinCodec::decode(win);
}

AnyHandle win_of(const MPI_Win* win) noexcept {
  return win_of(win == nullptr ? MPI_WIN_NULL : *win);
}

int fail(const char* function, AnyHandle object) {
  return raise_as_code(current_error(), function, object);
}

int unsupported(const char* function, AnyHandle object) {
  return raise_as_code(not_implemented(), function, object);
}

int unsupported_tool(const char* function) noexcept {
  remember(not_implemented(), function);
  return MPI_ERR_UNSUPPORTED_OPERATION;
}

}  // namespace weft::mpi::abi
