#include "mpi_shim/rules/error_handling.h"

#include <cstdlib>

#include "host/watch/sentinel.h"
#include "mpi_shim/rules/entry_guards.h"
#include "mpi_shim/rules/io/files.h"
#include "mpi_shim/rules/lifetime.h"
#include "mpi_shim/rules/process.h"
#include "mpi_shim/rules/recovery.h"

namespace weft::mpi {
namespace {

Recipient recipient_of(CommHandle comm) {
  return {process().communicators[comm].errhandler, comm};
}

Recipient recipient_for(AnyHandle object) {
  if (object.kind == Kind::kErrhandler) {
    if (const std::optional<ErrorHandler> given = ErrorHandler::if_valid({object.id})) {
      return {*given, predefined::kCommNull};  // the null handle of whichever kind it is for
    }
  }
  if (running_process == nullptr) {
    return {{}, predefined::kCommNull};
  }
  const LaneGuard guard(process().lane());
  if (object.kind == Kind::kComm && process().communicators.find({object.id}) != nullptr) {
    return recipient_of({object.id});
  }
  if (const Window* valid = object.kind == Kind::kWin ? process().windows.find({object.id}) : nullptr) {
    return {valid->errhandler, object};
  }
  if (const auto* group = object.kind == Kind::kGroup ? process().groups.find({object.id}) : nullptr) {
    object = group->session;
  }
  if (const Session* valid = object.kind == Kind::kSession ? process().sessions.find({object.id}) : nullptr) {
    return {valid->errhandler, object};
  }
  if (object.kind == Kind::kFile) {
    return io::recipient_of({object.id});
  }
  // MPI 4.0 moved these errors from MPI_COMM_WORLD to MPI_COMM_SELF. Older programs set only the former.
  const bool self_is_set = !process().communicators[predefined::kCommSelf].errhandler.is_default();
  return recipient_of(self_is_set ? predefined::kCommSelf : predefined::kCommWorld);
}

ErrorClass run_handler(const Recipient& recipient, const Error& error, std::string_view function) {
  if (recipient.handler.ends_job()) {
    const bool is_common = error.code != Code::kOk || error.error_class == ErrorClass::kInStatus;
    end_job(concat(function, ": ", error.message, " (", name_of(error.error_class), ")"),
            error.code == Code::kTimedOut ? watch::kExitTimedOut : EXIT_FAILURE, is_common);
  }
  return recipient.handler.notify(recipient.object, error.error_class);
}

}  // namespace

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorClass::kNoMem, concat("out of memory (", kMemoryRemedy, ')')};
  } catch (const std::exception& exception) {
    return {ErrorClass::kIntern, exception.what()};
  } catch (...) {
    return {ErrorClass::kIntern, "an exception of unknown type"};
  }
}

void attribute_to(Error& error, CommHandle comm) {
  error.handler = recipient_of(comm);
}

ErrorClass raise(const Error& error, std::string_view function, AnyHandle object, Unchosen unchosen) {
  remember(error, function);
  const Recipient own = error.handler ? *error.handler : recipient_for(object);
  const bool follows = unchosen == Unchosen::kFollowTheWorld && !own.handler.is_chosen();
  return run_handler(follows ? recipient_for(predefined::kCommWorld) : own, error, function);
}

void call_errhandler(const Recipient& recipient, ErrorClass errorcode, std::string_view function) {
  const CallbackScope scope;
  run_handler(recipient, {errorcode, "the program raised an error"}, function);
}

void comm_get_errhandler(CommHandle comm, ErrhandlerHandle& errhandler) {
  errhandler = communicator(comm).errhandler.hand_out();
}

void comm_set_errhandler(CommHandle comm, ErrhandlerHandle errhandler) {
  Communicator& target = communicator(comm);
  target.errhandler = ErrorHandler::checked(errhandler, Kind::kComm);
  note_errors_are_handled(comm);
}

void comm_call_errhandler(CommHandle comm, ErrorClass errorcode) {
  call_errhandler({communicator(comm).errhandler, comm}, errorcode, "MPI_Comm_call_errhandler");
}

}  // namespace weft::mpi
