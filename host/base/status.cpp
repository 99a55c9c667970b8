#include "host/base/status.h"

#include <cerrno>
#include <system_error>

namespace weft {

Status::Status(Code code, std::string message) : failure_(new Failure{code, std::move(message)}) {}

Status Status::within(std::string_view context) const {
  return ok() ? Status() : error(code(), context, ": ", message());
}

void Status::Deleter::operator()(Failure* failure) const {
  delete failure;
}

Status::Failure* Status::clone(const Failure& failure) {
  return new Failure(failure);
}

Status errno_error(std::string_view what) {
  const int number = errno;
  const std::string cause = concat(what, ": ", std::generic_category().message(number));
  switch (number) {
    case EMFILE:
      return error(Code::kOutOfResources, cause, " (raise the limit with 'ulimit -n')");
    case ENFILE:
      return error(Code::kOutOfResources, cause, " (raise the machine's limit, fs.file-max)");
    case ENOMEM:
      return error(Code::kOutOfResources, cause, " (", kMemoryRemedy, ')');
    case ENOSPC:
      return {Code::kOutOfResources, cause};
    default:
      return {Code::kSystem, cause};
  }
}

}  // namespace weft
