#pragma once

#include <memory>

#include "coll/collective.h"
#include "host/base/function_ref.h"
#include "host/engine/lane.h"

namespace weft::coll {

// Host copies of a call's buffers that lie in other memory spaces.
class Staging {
 public:
  Staging(const Collective& call, int rank);

  // The same call, on the host.
  const Collective& call() const { return staged_; }
  void copy_in(Completion& completion) const;
  void copy_out(Completion& completion) const;

 private:
  Collective original_;
  Collective staged_;
  bool is_root_;
  std::unique_ptr<std::byte[]> input_;
  std::unique_ptr<std::byte[]> output_;
};

// Runs a blocking collective on host copies. `run` is called in any case, since other ranks depend on this
// one, and is told if the input could not be copied.
Status run_staged(Lane& lane, const Collective& call, int rank,
                  FunctionRef<Status(const Collective& staged, const Status& so_far)> run);

}  // namespace weft::coll
