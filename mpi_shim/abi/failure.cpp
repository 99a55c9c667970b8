#include "mpi_shim/abi/failure.h"

#include "customs.h"
#include "generated_codecs.h"

namespace weft::mpi::abi {
namespace {

int raise_as_code(Error error, const char* function, AnyHandle object) {
  error.error_class = ErrorCodec::nearest(error.error_class);
  return ErrorCodec::encode<int>(raise(error, function, object, kUnchosenErrors));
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

AnyHandle file_of(MPI_File file) noexcept {
  return FileCodec::decode(file);
}

AnyHandle file_of(const MPI_File* file) noexcept {
  return file_of(file == nullptr ? MPI_FILE_NULL : *file);
}

AnyHandle session_of(MPI_Session session) noexcept {
  return SessionCodec::decode(session);
}

AnyHandle session_of(const MPI_Session* session) noexcept {
  return session_of(session == nullptr ? MPI_SESSION_NULL : *session);
}

AnyHandle group_of(MPI_Group group) noexcept {
  return GroupCodec::decode(group);
}

AnyHandle errhandler_of(MPI_Errhandler errhandler) noexcept {
  return ErrhandlerCodec::decode(errhandler);
}

int fail(const char* function, AnyHandle object) {
  return raise_as_code(current_error(), function, object);
}

int unsupported(const char* function, AnyHandle object) {
  return raise_as_code({ErrorClass::kUnsupportedOperation, "Weft does not implement this function"}, function,
                       object);
}

int fail_in_tool(const char* function) {
  Error error = current_error();
  if (error.error_class < ErrorClass::kTCannotInit) {
    error.error_class =
        error.error_class == ErrorClass::kNoMem ? ErrorClass::kTMemory : ErrorClass::kTInvalid;
  }
  remember(error, function);
  return ErrorCodec::encode<int>(error.error_class);
}

}  // namespace weft::mpi::abi
