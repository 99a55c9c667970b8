#include "coll/staging.h"

#include "host/memory/copy.h"

namespace weft::coll {

Staging::Staging(const Collective& call, int rank)
    : original_(call), staged_(call), is_root_(rank == call.root) {
  const auto stage = [](Buffer& buffer, std::unique_ptr<std::byte[]>& storage) {
    if (!buffer.on_host()) {
      storage = std::make_unique_for_overwrite<std::byte[]>(buffer.size);
      buffer = Buffer::host(storage.get(), buffer.size);
    }
  };
  stage(staged_.input, input_);
  stage(staged_.output, output_);
}

void Staging::copy_in(Completion& completion) const {
  if (input_) {
    start_copy(staged_.input, original_.input, completion);
  } else if (output_ && original_.kind == Collective::Kind::kBroadcast && is_root_) {
    start_copy(staged_.output, original_.output, completion);
  } else {
    completion.complete({});
  }
}

void Staging::copy_out(Completion& completion) const {
  if (output_ && !(original_.kind == Collective::Kind::kBroadcast && is_root_)) {
    start_copy(original_.output, staged_.output, completion);
  } else {
    completion.complete({});
  }
}

Status run_staged(Lane& lane, const Collective& call, int rank,
                  FunctionRef<Status(const Collective&, const Status&)> run) {
  const Staging staging(call, rank);
  CopyRequest copy;
  staging.copy_in(copy);
  WEFT_TRY(run(staging.call(), lane.wait(copy)));
  copy.rearm();
  staging.copy_out(copy);
  return lane.wait(copy);
}

}  // namespace weft::coll
