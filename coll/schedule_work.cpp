#include "coll/schedule_work.h"

namespace weft::coll {

// It is planned as a persistent call, since a graph repeats it, and streams reach their calls in any order.
ScheduleWork::Part::Part(StreamCall& image)
    : call(image.call),
      blocks(std::move(image.blocks)),
      input(call.input),
      output(call.output),
      run(image.team->resources().messenger) {
  call.registered = nullptr;  // a window's own copies could wait behind the stream
  image.team->plan(run, call, Team::Repetition::kPersistent);
}

std::vector<View*> ScheduleWork::views() {
  std::vector<View*> views;
  for (Part& part : parts_) {
    views.insert(views.end(), {&part.input, &part.output});
    if (part.blocks == nullptr) {
      continue;
    }
    for (std::vector<View>* side : {&part.blocks->inputs, &part.blocks->outputs}) {
      for (View& block : *side) {
        views.push_back(&block);
      }
    }
  }
  return views;
}

const View* ScheduleWork::source() const {
  using enum Collective::Kind;
  const Part& part = parts_.front();
  const Collective::Kind kind = part.call.kind;
  if (reduces(kind)) {
    return nullptr;  // it sends copies on the host
  }
  const bool passes_on_its_output = kind == kBroadcast || kind == kAllgather || kind == kAllgatherv;
  if (has_blocks(kind)) {
    const std::vector<View>& sent = passes_on_its_output ? part.blocks->outputs : part.blocks->inputs;
    const auto first = std::ranges::find_if(sent, [](const View& block) { return block.size != 0; });
    return first == sent.end() ? nullptr : &*first;
  }
  return passes_on_its_output ? &part.output : &part.input;
}

void ScheduleWork::take_spaces() {
  for (Part& part : parts_) {
    part.call.input = part.input.buffer();
    part.call.output = part.output.buffer();
    part.run.set_buffers(part.call);
  }
}

void ScheduleWork::start_after(const Status& so_far) {
  for (Part& part : parts_) {
    part.run.start(so_far);
  }
}

std::optional<Status> ScheduleWork::poll() {
  if (!std::ranges::all_of(parts_, [](const Part& part) { return part.run.done(); })) {
    return std::nullopt;
  }
  const auto failed = std::ranges::find_if(parts_, [](const Part& part) { return !part.run.status().ok(); });
  return failed == parts_.end() ? Status() : failed->run.status().within(describe());
}

void ScheduleWork::cancel() {
  for (Part& part : parts_) {
    if (!part.run.done()) {
      part.run.give_up(error(Code::kAborted, "a rank's CUDA context has failed"));
    }
  }
}

}  // namespace weft::coll
