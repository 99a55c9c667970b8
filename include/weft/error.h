#pragma once

#include <stdexcept>
#include <string>

namespace weft {

// What every call throws. The message names the call, the values and the cause.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    kInvalidArgument,
    kOutOfRange,  // an access lies outside its region
    kMisuse,      // the call is not allowed in this state
    kMismatch,    // ranks disagree, for example on a handler's arguments
    kRefused,     // the target refused a payload, or a handler, deferred work or a callback threw
    kPeerDied,
    kPeerFinalized,
    kUnsupported,
    kOutOfResources,
    kSystem,   // the operating system, the launcher, UCX or CUDA failed
    kAborted,  // a kernel's wait met its time limit, or the program ended it
  };

  Error(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

}  // namespace weft
