#pragma once

#include <optional>
#include <span>
#include <string>

#include "host/base/status.h"
#include "mpi_shim/rules/error_handler.h"

namespace weft::mpi {

// The classes and codes that the program adds are values of ErrorClass too, after the predefined ones.
constexpr int kMaxAddedCodes = 1 << 24;

constexpr ErrorClass added_code(int place) {
  return static_cast<ErrorClass>(std::ssize(kErrorClasses) + place);
}

constexpr int place_of_added(ErrorClass code) {
  return static_cast<int>(code) - static_cast<int>(added_code(0));
}

constexpr bool is_added(ErrorClass code) {
  return place_of_added(code) >= 0;
}

// What a rule throws. The entry point adds the function's name and hands it to an error handler.
struct Error {
  ErrorClass error_class = ErrorClass::kOther;
  std::string message;
  std::optional<Recipient> handler;  // where it is not that of the call's communicator or window
  Code code = Code::kOk;             // of one that the engine has found
};

template <class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void reject(ErrorClass error_class, Pieces... pieces) {
  throw Error{error_class, concat(pieces...)};
}

// Such as "a communicator".
std::string_view noun_of(Kind kind);
// A number, or the name of a symbol.
std::string to_text(Integer value);

// Says "`name` is `value`, `complaint`".
template <class... Pieces>
[[noreturn, gnu::cold, gnu::noinline]] void reject_value(ErrorClass error_class, const char* name,
                                                         Integer value, Pieces... complaint) {
  throw Error{error_class, concat(name, " is ", to_text(value), ", ", complaint...)};
}

[[noreturn, gnu::cold]] void reject_handle(Kind kind, std::span<const std::string_view> predefined_names,
                                           std::string_view name, std::uint64_t id);

// For a handle that names no object, or a predefined one that the call cannot take.
template <Kind kKind>
[[noreturn]] void reject_handle(Handle<kKind> handle, std::string_view name) {
  reject_handle(kKind, Predefined<kKind>::kNames, name, handle.id);
}

[[gnu::cold]] Error to_error(const Status& failure);

inline void check(const Status& status) {
  if (!status.ok()) [[unlikely]] {
    throw to_error(status);
  }
}

template <class Pointer>
Pointer non_null(Pointer pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    reject(ErrorClass::kArg, name, " is a null pointer");
  }
  return pointer;
}

inline void check_not_negative(Integer value, const char* name) {
  if (value < 0) [[unlikely]] {
    reject_value(ErrorClass::kArg, name, value, "which is negative");
  }
}

inline void check_count(Integer count, const char* name) {
  if (count < 0) [[unlikely]] {
    reject_value(ErrorClass::kCount, name, count, "which is negative");
  }
}

}  // namespace weft::mpi
