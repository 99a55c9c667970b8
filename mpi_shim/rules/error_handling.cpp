#include "mpi_shim/rules/error_handling.h"

#include <array>
#include <cstdlib>
#include <mutex>

#include "mpi_shim/rules/environment.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

// A code is only a class, so the detail is kept here. Any thread may ask for it, at any time.
struct LatestMessages {
  std::mutex mutex;
  std::array<std::string, std::size(kErrorClasses)> by_class;
};

LatestMessages& latest_messages() {
  static auto* const messages = new LatestMessages;  // outlives exit handlers
  return *messages;
}

ErrhandlerHandle handler_for(CommHandle comm) {
  if (running_process == nullptr) {
    return predefined::kErrorsAreFatal;
  }
  const auto& communicators = running_process->communicators;
  if (const Communicator* valid = communicators.find(comm)) {
    return valid->errhandler;
  }
  // MPI 4.0 moved these errors from MPI_COMM_WORLD to MPI_COMM_SELF. Older programs set only the former.
  const ErrhandlerHandle of_self = communicators[predefined::kCommSelf].errhandler;
  return of_self != predefined::kErrorsAreFatal ? of_self : communicators[predefined::kCommWorld].errhandler;
}

void run_handler(ErrhandlerHandle handler, const Error& error, std::string_view function) {
  if (handler != predefined::kErrorsReturn) {
    const std::string_view class_name = kErrorClasses[static_cast<std::size_t>(error.error_class)].name;
    end_job(concat(function, ": ", error.message, " (", class_name, ")"), EXIT_FAILURE);
  }
}

void check_errhandler(ErrhandlerHandle errhandler) {
  if (errhandler.is_null() || errhandler.id >= std::size(Predefined<Kind::kErrhandler>::kNames)) {
    reject_handle(errhandler, "errhandler");
  }
}

}  // namespace

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorClass::kNoMem, "out of memory"};
  } catch (const std::exception& exception) {
    return {ErrorClass::kIntern, exception.what()};
  } catch (...) {
    return {ErrorClass::kIntern, "an exception of unknown type"};
  }
}

void remember(const Error& error, std::string_view function) {
  LatestMessages& messages = latest_messages();
  const std::lock_guard lock(messages.mutex);
  messages.by_class[static_cast<std::size_t>(error.error_class)] =
      function.empty() ? error.message : concat(function, ": ", error.message);
}

void raise(const Error& error, std::string_view function, CommHandle comm) {
  remember(error, function);
  run_handler(error.handler ? *error.handler : handler_for(comm), error, function);
}

void comm_get_errhandler(CommHandle comm, ErrhandlerHandle& errhandler) {
  errhandler = communicator(comm).errhandler;
}

void comm_set_errhandler(CommHandle comm, ErrhandlerHandle errhandler) {
  Communicator& target = communicator(comm);
  check_errhandler(errhandler);
  target.errhandler = errhandler;
}

void comm_call_errhandler(CommHandle comm, ErrorClass errorcode) {
  run_handler(communicator(comm).errhandler, {errorcode, "the program raised an error"},
              "MPI_Comm_call_errhandler");
}

void errhandler_free(ErrhandlerHandle& errhandler) {
  check_errhandler(errhandler);
  errhandler = predefined::kErrhandlerNull;
}

void error_class(ErrorClass errorcode, ErrorClass& errorclass) {
  errorclass = errorcode;
}

void error_string(ErrorClass errorcode, TextOut string, Integer& resultlen) {
  const auto index = static_cast<std::size_t>(errorcode);
  LatestMessages& messages = latest_messages();
  const std::lock_guard lock(messages.mutex);
  const std::string& latest = messages.by_class[index];
  resultlen = string.assign(concat(kErrorClasses[index].text, latest.empty() ? "" : "; latest: ", latest));
}

}  // namespace weft::mpi
