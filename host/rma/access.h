#pragma once

#include <cstdint>
#include <string>

#include "host/layout/view.h"
#include "host/rma/bounds.h"
#include "host/rma/terms.h"

namespace weft::rma {

enum class Action : std::uint8_t { kPut, kGet, kAccumulate, kGetAccumulate, kCompareAndSwap };

constexpr std::size_t kMostElementBytes = 32;

// What an access does, whichever path it takes.
struct Effect {
  Action action = Action::kPut;
  Update update;
  Notice notice;

  bool is_atomic() const { return action != Action::kPut && action != Action::kGet; }
  bool has_result() const { return action != Action::kPut && action != Action::kAccumulate; }
  // What the origin supplies for `target_bytes`. A swap's operand is the desired value, then the expected
  // one.
  std::size_t operand_bytes(std::size_t target_bytes) const {
    if (action == Action::kGet || update.kind == Update::Kind::kNoOp) {
      return 0;
    }
    return action == Action::kCompareAndSwap ? 2 * target_bytes : target_bytes;
  }
};

struct Access {
  Effect effect;
  Footprint target;
  View operand;
  View result;
  // Of a swap whose two values are not together on the host. The operand is then the desired one alone.
  Buffer expected;
  bool has_own_flush = false;  // which reports its failure, so that the window's flushes need not

  bool is_on_host() const { return operand.on_host() && result.on_host() && expected.on_host(); }
};

// Such as "put to rank 3".
inline std::string describe(Action action, int rank) {
  switch (action) {
    case Action::kPut:
      return concat("put to rank ", rank);
    case Action::kGet:
      return concat("get from rank ", rank);
    case Action::kAccumulate:
      return concat("accumulate at rank ", rank);
    case Action::kCompareAndSwap:
      return concat("compare-and-swap at rank ", rank);
    default:
      return concat("fetching update at rank ", rank);
  }
}

}  // namespace weft::rma
