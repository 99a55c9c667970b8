#pragma once

#include <vector>

#include "coll/collective.h"

namespace weft::coll {

// Float copies of the buffers of an average of narrow floats. In messages of the narrow format, its sum could
// overflow.
class Widening {
 public:
  // How many times as large the copies are, or 1 if a call needs none.
  static std::size_t factor_for(const Combination& combination) {
    const bool is_needed = combination.averages && combination.narrow != NarrowFloat::kNone;
    return is_needed ? sizeof(float) / size_of(combination.narrow) : 1;
  }

  // The call is on the host.
  explicit Widening(const Collective& call);

  // The same call, on floats.
  const Collective& call() const { return wide_; }
  void widen_input();
  void narrow_output() const;

 private:
  Collective narrow_;
  std::vector<float> input_;
  std::vector<float> output_;
  Collective wide_;
};

}  // namespace weft::coll
