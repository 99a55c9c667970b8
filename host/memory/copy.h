#pragma once

#include "host/engine/lane.h"
#include "host/memory/memory_space.h"

namespace weft {

class CopyRequest final : public Request {
 public:
  std::string describe() const override { return "copy between memory spaces"; }
};

// All three copy between any layouts in any spaces, which do not overlap. The caller keeps the layouts alive.
void start_copy(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion);
// These copy from.size bytes.
void start_copy(const View& to, const View& from, Completion& completion);
Status copy_and_wait(Lane& lane, const View& to, const View& from);

}  // namespace weft
