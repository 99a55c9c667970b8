#include "ml/nccl/outcome.h"

#include <mutex>

namespace weft::ml::nccl {
namespace {

struct LastError {
  std::mutex mutex;
  std::string message;
};

// It is never destroyed, so that exit handlers may call.
LastError& the_last_error() {
  static auto* const last = new LastError;
  return *last;
}

Outcome class_of(Code code) {
  switch (code) {
    case Code::kOk:
      return Outcome::kSuccess;
    case Code::kInvalidArgument:
    case Code::kOutOfRange:
      return Outcome::kInvalidArgument;
    case Code::kPeerDied:
    case Code::kPeerFinalized:
      return Outcome::kRemoteError;
    case Code::kOutOfResources:
    case Code::kSystem:
      return Outcome::kSystemError;
    case Code::kAborted:
      return Outcome::kTimeout;
    default:
      return Outcome::kInvalidUsage;
  }
}

}  // namespace

Outcome outcome_of(std::string_view function, const Status& status) {
  if (!status.ok()) {
    const Status named = status.message().starts_with(function) ? status : status.within(function);
    LastError& last = the_last_error();
    const std::lock_guard<std::mutex> held(last.mutex);
    if (std::exchange(last.message, named.message()) != named.message()) {
      report(last.message);
    }
  }
  return class_of(status.code());
}

Outcome entry(std::string_view function, FunctionRef<Status()> body) noexcept {
  try {
    return outcome_of(function, body());
  } catch (const std::exception& failure) {
    return outcome_of(function, error(Code::kSystem, failure.what()));
  }
}

Status check_not_null(const void* pointer, std::string_view name) {
  return pointer != nullptr ? Status() : error(Code::kInvalidArgument, name, " is null");
}

extern "C" const char* ncclGetLastError(Handle /*comm*/) {
  thread_local std::string copy;
  LastError& last = the_last_error();
  const std::lock_guard<std::mutex> held(last.mutex);
  copy = last.message;
  return copy.c_str();
}

extern "C" const char* ncclGetErrorString(Outcome outcome) {
  constexpr std::array kTexts{"no error",
                              "unhandled cuda error",
                              "unhandled system error",
                              "internal error",
                              "invalid argument",
                              "invalid usage",
                              "a remote rank has failed or left",
                              "the operation is in progress",
                              "timeout"};
  const auto index = static_cast<std::size_t>(outcome);
  return index < kTexts.size() ? kTexts[index] : "unknown result code";
}

}  // namespace weft::ml::nccl
