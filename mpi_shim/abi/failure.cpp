#include "mpi_shim/abi/failure.h"

#include "generated_codecs.h"
#include "mpi_shim/rules/error_handling.h"

namespace weft::mpi::abi {
namespace {

int raise_as_code(Error error, const char* function, MPI_Comm comm) {
  error.error_class = ErrorCodec::nearest(error.error_class);
  raise(error, function, CommCodec::decode(comm));
  return ErrorCodec::encode<int>(error.error_class);
}

Error not_implemented() {
  return {ErrorClass::kUnsupportedOperation, "Weft does not implement this function"};
}

}  // namespace

int fail(const char* function, MPI_Comm comm) noexcept {
  return raise_as_code(current_error(), function, comm);
}

int fail(const char* function, const MPI_Comm* comm) noexcept {
  return fail(function, comm == nullptr ? MPI_COMM_NULL : *comm);
}

int unsupported(const char* function, MPI_Comm comm) noexcept {
  return raise_as_code(not_implemented(), function, comm);
}

int unsupported(const char* function, const MPI_Comm* comm) noexcept {
  return unsupported(function, comm == nullptr ? MPI_COMM_NULL : *comm);
}

int unsupported_tool(const char* function) noexcept {
  remember(not_implemented(), function);
  return MPI_ERR_UNSUPPORTED_OPERATION;
}

}  // namespace weft::mpi::abi
