#include "host/memory/copy.h"

#include "host/memory/memory_space.h"

namespace weft {

void start_copy(const Buffer& to, const Buffer& from, Completion& completion) {
  MemorySpace* space = to.on_host() ? from.space : to.space;
  if (space != nullptr && from.size != 0) {
    space->copy(to, from, Stream::kInternal, completion);
    return;
  }
  copy_bytes(to.data, from.data, from.size);
  completion.complete({});
}

Status copy_and_wait(Lane& lane, const Buffer& to, const Buffer& from) {
  CopyRequest request;
  start_copy(to, from, request);
  return lane.wait(request);
}

}  // namespace weft
