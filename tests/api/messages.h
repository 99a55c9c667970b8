#pragma once

#include <string>

#include "host/base/text.h"
#include "tests/api/world.h"
#include "tests/support/pattern.h"

namespace weft::test {

// For tests of active messages. Most have each rank send to the next, which is itself in a job of one.
template <class Base>
class WithMessages : public Base {
 protected:
  // Every rank's requests have then been handled, so handlers may go.
  void settle() {
    this->runtime.drain();
    this->team.barrier();
  }

  const MessageLimits limits = message_limits(this->team, this->next);
};

// Too long for one message on any transport.
constexpr std::size_t kLargePayloadBytes = 300'001;

inline Placed<char> text_to_send(const std::string& text) {
  return to_send(std::vector(text.begin(), text.end()));
}

// What a sender may do to a payload that is free.
inline void spoil(const Placed<char>& payload) {
  payload.write(std::vector(payload.size(), 'x'));
}

inline std::string text_of(const Payload& payload) {
  return std::string(weft::text_of(payload.bytes()));
}

}  // namespace weft::test
