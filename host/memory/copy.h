#pragma once

#include "host/engine/lane.h"
#include "host/memory/buffer.h"

namespace weft {

class CopyRequest final : public Request {
 public:
  std::string describe() const override { return "copy between memory spaces"; }
};

// Both copy between buffers of one size, in any spaces.
void start_copy(const Buffer& to, const Buffer& from, Completion& completion);
Status copy_and_wait(Lane& lane, const Buffer& to, const Buffer& from);

}  // namespace weft
