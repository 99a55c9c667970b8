#include "mpi_shim/rules/error.h"

#include <iterator>

namespace weft::mpi {
namespace {

struct KindFacts {
  std::string_view noun;
  ErrorClass error_class;
};

// In the order of Kind.
constexpr KindFacts kKinds[] = {
    {"a communicator", ErrorClass::kComm},
    {"a datatype", ErrorClass::kType},
    {"an error handler", ErrorClass::kErrhandler},
    {"a file", ErrorClass::kFile},
    {"a group", ErrorClass::kGroup},
    {"an info object", ErrorClass::kInfo},
    {"a message", ErrorClass::kRequest},
    {"an operation", ErrorClass::kOp},
    {"a request", ErrorClass::kRequest},
    {"a session", ErrorClass::kSession},
    {"a window", ErrorClass::kWin},
};

ErrorClass class_of(Code code) {
  switch (code) {
    case Code::kOk:
      return ErrorClass::kSuccess;
    case Code::kInvalidArgument:
      return ErrorClass::kArg;
    case Code::kTruncated:
      return ErrorClass::kTruncate;
    case Code::kMismatch:
      return ErrorClass::kNotSame;
    case Code::kPeerDied:
      return ErrorClass::kProcFailed;
    case Code::kUnsupported:
      return ErrorClass::kUnsupportedOperation;
    case Code::kOutOfResources:
      return ErrorClass::kNoMem;
    case Code::kOutOfRange:
      return ErrorClass::kRmaRange;
    case Code::kMisuse:
      return ErrorClass::kRmaSync;
    case Code::kRevoked:
      return ErrorClass::kRevoked;
    case Code::kPeerFinalized:
    case Code::kTimedOut:
    case Code::kRefused:
    case Code::kAborted:
    case Code::kSystem:
      break;
  }
  return ErrorClass::kOther;
}

}  // namespace

std::string_view noun_of(Kind kind) {
  return kKinds[static_cast<std::size_t>(kind)].noun;
}

std::string to_text(Integer value) {
  if (value >= kFirstSymbol && value < kFirstSymbol + std::ssize(kSymbolNames)) {
    return std::string(kSymbolNames[value - kFirstSymbol]);
  }
  return concat(value);
}

void reject_handle(Kind kind, std::span<const std::string_view> predefined_names, std::string_view name,
                   std::uint64_t id) {
  const KindFacts& facts = kKinds[static_cast<std::size_t>(kind)];
  if (id < predefined_names.size()) {
    reject(facts.error_class, name, " is ", predefined_names[id], ", which this call cannot take");
  }
  const auto* spelling = reinterpret_cast<const void*>(CommHandle{id}.spelling());
  reject(facts.error_class, name, " is ", spelling,
         is_dynamic(id) ? ", which was freed or is not " : ", which is not ", facts.noun);
}

Error to_error(const Status& failure) {
  return {.error_class = class_of(failure.code()),
          .message = std::string(failure.message()),
          .code = failure.code()};
}

}  // namespace weft::mpi
