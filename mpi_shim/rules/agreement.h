#pragma once

// For a collective call in which one rank's failure must not leave the others waiting.

#include <span>

#include "coll/team.h"
#include "mpi_shim/rules/error_handling.h"

namespace weft::mpi {

// This rank's first failure.
class Outcome {
 public:
  bool ok() const { return !failure_; }

  // Does nothing after a failure.
  template <class Step>
  void attempt(Step step) {
    try {
      if (ok()) {
        step();
      }
    } catch (...) {
      failure_ = current_error();
    }
  }

  // Collective. Throws this rank's failure, or else that of the lowest rank that has one.
  void agree(coll::Team& team) const;

 private:
  std::optional<Error> failure_;
};

template <class T>
Buffer buffer_of(std::span<T> values) {
  return Buffer::host(values.data(), values.size_bytes());
}

template <class T>
std::vector<T> gather_all(coll::Team& team, const T& mine) {
  std::vector<T> all(static_cast<std::size_t>(team.size()));
  check(team.run({.kind = coll::Collective::Kind::kAllgather,
                  .input = buffer_of(std::span(&mine, 1)),
                  .output = buffer_of(std::span(all))}));
  return all;
}

template <class T>
T spread(coll::Team& team, T value, int root = 0) {
  check(team.run(
      {.kind = coll::Collective::Kind::kBroadcast, .output = buffer_of(std::span(&value, 1)), .root = root}));
  return value;
}

}  // namespace weft::mpi
