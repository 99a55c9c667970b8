#pragma once

#include <cstddef>
#include <cstdint>

#include "host/reduce/reduction.h"

namespace weft {
class FlatLayout;
}

namespace weft::rma {

// The same in all members of a window.
enum class WindowId : std::uint64_t {};

// Where an operation acts. How many bytes it covers follows from the origin's side.
struct Place {
  int rank = 0;
  std::int64_t offset = 0;             // in that rank's units; in a dynamic window, an address there
  const FlatLayout* layout = nullptr;  // null for contiguous memory; kept alive as long as it is needed
};

// What an atomic operation does to each element of the target.
struct Update {
  enum class Kind : std::uint8_t { kReduce, kReplace, kNoOp };

  Kind kind = Kind::kReduce;
  Reduction reduction;  // the type counts for every kind, the operator only for kReduce
  // For the types of a value and an index: the views cover only those two fields, as MPI's pair types do.
  bool skips_padding = false;
};

// What happens to one of the target's signals once a put's data is there.
struct Notice {
  enum class Kind : std::uint8_t { kNone, kSet, kAdd };

  Kind kind = Kind::kNone;
  std::uint32_t signal = 0;
  std::uint64_t value = 0;
};

enum class LockMode : std::uint8_t { kShared, kExclusive };

// kNo is the caller's promise that no conflicting lock is held or asked for, or that each post() has come
// before its start(). Both sides of a post() and a start() must agree.
enum class Check : bool { kNo, kYes };

}  // namespace weft::rma
