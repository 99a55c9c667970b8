#include "runtime/api/call.h"

namespace weft::detail {
namespace {

Error::Kind kind_of(Code code) {
  switch (code) {
    case Code::kInvalidArgument:
      return Error::Kind::kInvalidArgument;
    case Code::kOutOfRange:
    case Code::kTruncated:
      return Error::Kind::kOutOfRange;
    case Code::kMisuse:
      return Error::Kind::kMisuse;
    case Code::kMismatch:
      return Error::Kind::kMismatch;
    case Code::kRefused:
      return Error::Kind::kRefused;
    case Code::kPeerDied:
      return Error::Kind::kPeerDied;
    case Code::kPeerFinalized:
      return Error::Kind::kPeerFinalized;
    case Code::kUnsupported:
      return Error::Kind::kUnsupported;
    case Code::kOutOfResources:
      return Error::Kind::kOutOfResources;
    case Code::kAborted:
    case Code::kRevoked:
    case Code::kTimedOut:
      return Error::Kind::kAborted;
    default:
      return Error::Kind::kSystem;
  }
}

}  // namespace

Error make_error(const char* call, const Status& failure) {
  return {kind_of(failure.code()), concat(call, ": ", failure.message())};
}

void throw_error(const char* call, const Status& failure) {
  throw make_error(call, failure);
}

}  // namespace weft::detail
