#include "coll/stream_work.h"

#include "coll/schedule/schedule_run.h"

namespace weft::coll {
namespace {

class CollectiveWork final : public stream::Work {
 public:
  // It is planned as a persistent call, since a graph repeats it, and streams reach their calls in any order.
  CollectiveWork(Team& team, const Collective& call, std::unique_ptr<Blocks> blocks)
      : call_(call),
        blocks_(std::move(blocks)),
        input_(call.input),
        output_(call.output),
        run_(team.resources().messenger) {
    team.plan(run_, call_, Team::Repetition::kPersistent);
  }

  std::string describe() const override { return run_.describe(); }

  std::vector<View*> views() override {
    std::vector<View*> views{&input_, &output_};
    if (blocks_) {
      for (std::vector<View>* side : {&blocks_->inputs, &blocks_->outputs}) {
        for (View& block : *side) {
          views.push_back(&block);
        }
      }
    }
    return views;
  }

  const View* source() const override {
    if (reduces(call_.kind)) {
      return nullptr;  // it sends copies on the host
    }
    if (has_blocks(call_.kind)) {
      const std::vector<View>& sent = passes_on_its_output() ? blocks_->outputs : blocks_->inputs;
      const auto first = std::ranges::find_if(sent, [](const View& block) { return block.size != 0; });
      return first == sent.end() ? nullptr : &*first;
    }
    return passes_on_its_output() ? &output_ : &input_;
  }

  void take_spaces() override {
    call_.input = input_.buffer();
    call_.output = output_.buffer();
    run_.set_buffers(call_);
  }

  void start() override { run_.start(); }

  std::optional<Status> poll() override {
    if (!run_.done()) {
      return std::nullopt;
    }
    return run_.status().ok() ? Status() : run_.status().within(describe());
  }

  void cancel() override { run_.give_up(error(Code::kAborted, "a rank's CUDA context has failed")); }

 private:
  bool passes_on_its_output() const {
    using enum Collective::Kind;
    return call_.kind == kBroadcast || call_.kind == kAllgather || call_.kind == kAllgatherv;
  }

  Collective call_;
  std::unique_ptr<Blocks> blocks_;
  View input_;
  View output_;
  ScheduleRun run_;
};

}  // namespace

Status enqueue(Team& team, const Collective& call, std::unique_ptr<Blocks> blocks,
               stream::Scheduler& scheduler, stream::Handle stream, stream::Api api) {
  // The program's threads may all be waiting for the stream.
  if (call.combination.user != nullptr) {
    return error(Code::kUnsupported, name_of(call.kind),
                 ": an operator of the program's cannot run on a stream");
  }
  Status queued =
      scheduler.enqueue(stream, std::make_unique<CollectiveWork>(team, call, std::move(blocks)), api);
  if (!queued.ok()) {
    team.retract_persistent_plan();
  }
  return queued;
}

}  // namespace weft::coll
