#pragma once

#include "coll/collective.h"
#include "ml/group/call.h"

namespace weft::ml {

// A call in the engine's terms, with its buffers' spaces left open.
struct Lowered {
  // `input` takes the place of the call's.
  Lowered(const Call& call, Memory input);

  coll::Collective collective;
  std::unique_ptr<coll::Blocks> blocks;  // the collective's
};

// The same in all ranks that agree on the call.
bool moves_data(const Call& call);

// Whether the output can hold the input once that is multiplied by the factor.
inline bool scales_in_output(const Call& call) {
  return call.output.size() == call.input.size();
}

}  // namespace weft::ml
