#include "host/memory/copy.h"

#include "host/layout/pack.h"

namespace weft {
namespace {

void copy_on_host(const Spot& to, const Spot& from, std::size_t size_bytes) {
  if (from.view.is_contiguous()) {
    unpack(to.view, to.offset, {from.view.origin + from.offset, size_bytes});
    return;
  }
  if (to.view.is_contiguous()) {
    pack(from.view, from.offset, {to.view.origin + to.offset, size_bytes});
    return;
  }
  if (to.offset == 0 && from.offset == 0 && size_bytes == from.view.size) {
    copy_view(to.view, from.view);
    return;
  }
  std::size_t offset = to.offset;
  for_each_run(from.view, from.offset, size_bytes, [&](const std::byte* run, std::size_t run_bytes) {
    unpack(to.view, offset, {run, run_bytes});
    offset += run_bytes;
  });
}

}  // namespace

void start_copy(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion) {
  MemorySpace* space = to.view.on_host() ? from.view.space : to.view.space;
  if (size_bytes == 0) {
    completion.complete({});
  } else if (space != nullptr) {
    space->copy(to, from, size_bytes, completion);
  } else {
    copy_on_host(to, from, size_bytes);
    completion.complete({});
  }
}

void start_copy(const View& to, const View& from, Completion& completion) {
  start_copy({to}, {from}, from.size, completion);
}

Status copy_and_wait(Lane& lane, const View& to, const View& from) {
  CopyRequest request;
  start_copy(to, from, request);
  return lane.wait(request);
}

}  // namespace weft
