#include "mpi_shim/rules/error_handler.h"

#include <mutex>

#include "mpi_shim/rules/handle_table.h"

namespace weft::mpi {
namespace {

struct UserHandler {
  Kind kind = Kind::kComm;
  HandleError function;
  Integer handles = 0;  // that the program has yet to free
  Integer holders = 0;
};

// It has its own lock, since an error carries its handler out of any other, and past MPI_Finalize.
struct UserHandlers {
  UserHandler& get(ErrhandlerHandle errhandler) const {
    UserHandler& found = table.get(errhandler, "errhandler");
    if (found.handles == 0) {
      reject_handle(errhandler, "errhandler");
    }
    return found;
  }

  void recycle_if_unused(ErrhandlerHandle errhandler) {
    if (table[errhandler].handles == 0 && table[errhandler].holders == 0) {
      table.recycle(errhandler);
    }
  }

  std::mutex mutex;
  HandleTable<Kind::kErrhandler, UserHandler> table;
};

UserHandlers& user_handlers() {
  static auto* const handlers = new UserHandlers;  // outlives exit handlers
  return *handlers;
}

bool is_predefined(ErrhandlerHandle errhandler) {
  return !errhandler.is_null() && errhandler.id < std::size(Predefined<Kind::kErrhandler>::kNames);
}

ErrhandlerHandle create(Kind kind, HandleError function) {
  UserHandlers& handlers = user_handlers();
  const std::lock_guard lock(handlers.mutex);
  const ErrhandlerHandle handle = handlers.table.add();
  handlers.table[handle] = {.kind = kind, .function = function, .handles = 1};
  return handle;
}

}  // namespace

ErrorHandler::ErrorHandler(const ErrorHandler& other) : handle_(other.handle_), is_chosen_(other.is_chosen_) {
  if (!is_predefined(handle_)) {
    const std::lock_guard lock(user_handlers().mutex);
    ++user_handlers().table[handle_].holders;
  }
}

ErrorHandler::~ErrorHandler() {
  if (!is_predefined(handle_)) {
    const std::lock_guard lock(user_handlers().mutex);
    --user_handlers().table[handle_].holders;
    user_handlers().recycle_if_unused(handle_);
  }
}

ErrorHandler ErrorHandler::checked(ErrhandlerHandle errhandler, Kind kind) {
  ErrorHandler held;
  if (!is_predefined(errhandler)) {
    const std::lock_guard lock(user_handlers().mutex);
    UserHandler& found = user_handlers().get(errhandler);
    if (found.kind != kind) {
      reject(ErrorClass::kArg, "errhandler was made for ", noun_of(found.kind), ", not for ", noun_of(kind));
    }
    ++found.holders;
  }
  held.handle_ = errhandler;
  held.is_chosen_ = true;
  return held;
}

std::optional<ErrorHandler> ErrorHandler::if_valid(ErrhandlerHandle errhandler) {
  Kind kind = Kind::kComm;
  if (!is_predefined(errhandler)) {
    const std::lock_guard lock(user_handlers().mutex);
    const UserHandler* found = user_handlers().table.find(errhandler);
    if (found == nullptr || found->handles == 0) {
      return std::nullopt;
    }
    kind = found->kind;
  }
  return checked(errhandler, kind);
}

ErrhandlerHandle ErrorHandler::hand_out() const {
  if (!is_predefined(handle_)) {
    const std::lock_guard lock(user_handlers().mutex);
    ++user_handlers().table[handle_].handles;
  }
  return handle_;
}

ErrorClass ErrorHandler::notify(AnyHandle object, ErrorClass code) const {
  if (is_predefined(handle_)) {
    return code;
  }
  std::unique_lock lock(user_handlers().mutex);
  const HandleError function = user_handlers().table[handle_].function;
  lock.unlock();
  return function(object, code);
}

void comm_create_errhandler(HandleError function, ErrhandlerHandle& errhandler) {
  errhandler = create(Kind::kComm, function);
}

void win_create_errhandler(HandleError function, ErrhandlerHandle& errhandler) {
  errhandler = create(Kind::kWin, function);
}

void file_create_errhandler(HandleError function, ErrhandlerHandle& errhandler) {
  errhandler = create(Kind::kFile, function);
}

void session_create_errhandler(HandleError function, ErrhandlerHandle& errhandler) {
  errhandler = create(Kind::kSession, function);
}

void errhandler_free(ErrhandlerHandle& errhandler) {
  if (!is_predefined(errhandler)) {
    const std::lock_guard lock(user_handlers().mutex);
    --user_handlers().get(errhandler).handles;
    user_handlers().recycle_if_unused(errhandler);
  }
  errhandler = predefined::kErrhandlerNull;
}

}  // namespace weft::mpi
