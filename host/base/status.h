#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "host/base/text.h"

namespace weft {

enum class Code : std::uint8_t {
  kOk,
  kInvalidArgument,
  kTruncated,  // a message is longer than the receive buffer
  kMismatch,   // ranks disagree on a collective call, a setting or the wire version
  kPeerDied,
  kPeerFinalized,
  kUnsupported,
  kOutOfResources,
  kSystem,      // the operating system, the launcher, UCX or CUDA failed
  kOutOfRange,  // an access lies outside its region
  kMisuse,      // the call is not allowed in this state
  kRefused,     // the target refused a payload, or the program's handler threw
  kAborted,     // a kernel's wait met its time limit, or the program ended it
  kRevoked,     // a member has revoked the team
  kTimedOut,    // at WEFT_TIMEOUT_S
};

// Success, or a code and a message for the user. Success costs one null pointer.
class [[nodiscard]] Status {
 public:
  Status() = default;
  [[gnu::cold]] Status(Code code, std::string message);
  Status(const Status& other) : failure_(other.ok() ? nullptr : clone(*other.failure_)) {}
  Status(Status&&) noexcept = default;
  Status& operator=(const Status& other) { return *this = Status(other); }
  Status& operator=(Status&&) noexcept = default;
  ~Status() = default;

  bool ok() const { return failure_ == nullptr; }
  Code code() const { return ok() ? Code::kOk : failure_->code; }
  std::string_view message() const { return ok() ? std::string_view() : failure_->message; }

  // The same failure with "`context`: " before its message.
  Status within(std::string_view context) const;

 private:
  struct Failure {
    Code code;
    std::string message;
  };
  struct Deleter {
    [[gnu::cold]] void operator()(Failure* failure) const;
  };
  [[gnu::cold]] static Failure* clone(const Failure& failure);

  std::unique_ptr<Failure, Deleter> failure_;
};

template <class... Pieces>
[[gnu::cold, gnu::noinline]] Status error(Code code, const Pieces&... pieces) {
  return {code, concat(pieces...)};
}

// "`what`: " and the text of errno, with the remedy where one is known.
[[gnu::cold]] Status errno_error(std::string_view what);

// What a user can do when an allocation fails.
constexpr std::string_view kMemoryRemedy =
    "raise 'ulimit -v' or the job's memory, or run fewer ranks on a node";

// A value, or the failure that prevented it.
template <class T>
class [[nodiscard]] Result {
 public:
  Result(T value) : value_(std::move(value)) {}
  Result(Status failure) : status_(std::move(failure)) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const { return status_; }
  T& operator*() { return *value_; }
  T* operator->() { return &*value_; }

 private:
  Status status_;
  std::optional<T> value_;
};

// Returns from the enclosing function if a Status is a failure.
#define WEFT_TRY(expression)                                                           \
  do {                                                                                 \
    if (::weft::Status weft_status_ = (expression); !weft_status_.ok()) [[unlikely]] { \
      return weft_status_;                                                             \
    }                                                                                  \
  } while (false)

}  // namespace weft
