#include "ml/group/stream_calls.h"

#include "coll/stream_work.h"
#include "ml/group/lowering.h"

namespace weft::ml {
namespace {

constexpr stream::Api kApi = stream::Api::kNative;

}  // namespace

StreamCalls::StreamCalls(runtime::Instance& instance, Watchdog& watchdog)
    : instance_(instance),
      watchdog_(watchdog),
      team_(instance.make_world()),
      audit_(*team_, watchdog),
      order_(instance.lane()) {}

StreamCalls::~StreamCalls() {
  if (scheduler_ != nullptr) {
    close();
    scheduler_->release();
  }
}

// ---- Set-up

Status StreamCalls::use_gpu(int ordinal) {
  const std::lock_guard<std::mutex> held(mutex_);
  if (aid_ != nullptr) {
    return ordinal == ordinal_ ? Status()
                               : error(Code::kInvalidArgument, "this rank of the group works on GPU ",
                                       ordinal_, ", and needs another group for GPU ", ordinal);
  }
  WEFT_TRY(watchdog_.look_for_failure());
  Result<std::unique_ptr<GpuAid>> aid = GpuAid::open(ordinal);
  WEFT_TRY(aid.status());
  const LaneGuard guard(instance_.lane());
  Result<stream::Scheduler*> scheduler = instance_.streams();
  WEFT_TRY(scheduler.status());
  uses_gpu_ = true;
  WEFT_TRY((*scheduler)->prepare(stream::handle_of((*aid)->own_stream())));
  aid_ = std::move(*aid);
  ordinal_ = ordinal;
  scheduler_ = *scheduler;
  watchdog_.watch(*scheduler_);
  return {};
}

Status StreamCalls::connect() {
  return on_gpu([&] {
    return in_engine("the set-up of the GPUs", [&] {
      return coll::stream_collectives_of(*team_).prepare(stream::handle_of(aid_->own_stream()), kApi);
    });
  });
}

// ---- Queueing

Status StreamCalls::on_gpu(FunctionRef<Status()> calls) {
  const std::lock_guard<std::mutex> held(mutex_);
  return aid_->in_context(calls);
}

// The other ranks count on the call by now, so any failure is the group's.
Status StreamCalls::in_engine(std::string_view what, FunctionRef<Status()> calls) {
  const LaneGuard guard(instance_.lane());
  WEFT_TRY(watchdog_.failure());
  const Watchdog::Limit limit(watchdog_, what, watchdog_.timeout(), Watchdog::Series::kOnStreams);
  return fail_group_unless_ok(calls());
}

Status StreamCalls::fail_group_unless_ok(const Status& outcome) {
  if (outcome.ok()) {
    return outcome;
  }
  const LaneGuard guard(instance_.lane());
  return watchdog_.fail(outcome);
}

Status StreamCalls::enqueue(const Call& call, void* stream) {
  const Status outcome = on_gpu([&] {
    WEFT_TRY(aid_->check_is_on_gpu(call.input));
    WEFT_TRY(call.output.data() != call.input.data() ? aid_->check_is_on_gpu(call.output) : Status());
    WEFT_TRY(in_engine(call.description, [&] {
      watchdog_.count_call(Watchdog::Series::kOnStreams);
      audit_.add(call);
      has_collectives_ = true;
      instance_.lane().progress();  // the service thread may be a while in coming
      return watchdog_.failure();
    }));
    return moves_data(call) ? fail_group_unless_ok(enqueue_audited(call, stream)) : Status();
  });
  return outcome.ok() || outcome.code() == Code::kMismatch ? outcome : outcome.within(call.description);
}

void StreamCalls::note_barriers(std::span<const Call> host_calls) {
  for (const Call& call : host_calls) {
    if (call.kind == Call::Kind::kBarrier && has_collectives_) {
      const LaneGuard guard(instance_.lane());
      audit_.add(call);
    }
  }
}

Status StreamCalls::enqueue_audited(const Call& call, void* stream) {
  if (call.kind == Call::Kind::kBroadcast && !call.input.empty() && call.input.data() != call.output.data()) {
    WEFT_TRY(aid_->copy(call.output, call.input, stream));
  }
  if (!call.factor) {
    return enqueue_from(call, call.input, stream);
  }
  const auto scale_and_enqueue = [&](Memory scaled) {
    WEFT_TRY(aid_->scale(scaled, call.input, call.combination, *call.factor, stream));
    return enqueue_from(call, scaled, stream);
  };
  return scales_in_output(call) ? scale_and_enqueue(call.output)
                                : aid_->with_spare(call.input.size(), stream, scale_and_enqueue);
}

Status StreamCalls::enqueue_from(const Call& call, Memory input, void* stream) {
  Lowered lowered(call, input);
  return in_engine(call.description, [&] {
    return coll::enqueue(*team_, lowered.collective, std::move(lowered.blocks), stream::handle_of(stream),
                         kApi);
  });
}

// They never match a transfer in host memory, which does not wait for a stream and so could overtake them.
Status StreamCalls::enqueue(std::span<const Transfer> transfers, void* stream) {
  std::vector<stream::Message> outgoing;
  std::vector<stream::Message> incoming;
  std::vector<TransferOrder::Route> routes;
  for (const Transfer& transfer : transfers) {
    (transfer.is_send ? outgoing : incoming)
        .push_back({team_->group(), team_->channel(), transfer.rank, transfer.tag,
                    Buffer::host(transfer.data), true});
    routes.emplace_back(transfer.is_send, transfer.rank);
  }
  return on_gpu([&] {
    Result<bool> is_captured = aid_->is_capturing(stream);
    WEFT_TRY(is_captured.status());
    return in_engine("sends and receives", [&] {
      std::unique_ptr<stream::Work> work =
          stream::make_exchange(instance_.messenger(), std::move(outgoing), std::move(incoming));
      return scheduler_->enqueue(stream::handle_of(stream),
                                 *is_captured ? std::move(work) : order_.in_turn(std::move(work), routes),
                                 kApi);
    });
  });
}

Result<void*> StreamCalls::fork(std::span<void* const> streams) {
  for (void* stream : streams) {
    WEFT_TRY(on_gpu([&] { return aid_->make_wait(aid_->own_stream(), stream); }));
  }
  return aid_->own_stream();
}

Status StreamCalls::join(std::span<void* const> streams) {
  for (void* stream : streams) {
    WEFT_TRY(on_gpu([&] { return aid_->make_wait(stream, aid_->own_stream()); }));
  }
  return {};
}

// ---- Ends

bool StreamCalls::has_queued_work() const {
  return !is_idle() && scheduler_->find_due(Watchdog::Clock::now()).has_value();
}

bool StreamCalls::is_idle() const {
  return scheduler_ == nullptr || scheduler_->is_idle();
}

void StreamCalls::wait_for_all() {
  instance_.finish_streams();
}

void StreamCalls::close() {
  if (scheduler_ != nullptr) {
    std::ignore = scheduler_->close();
  }
}

}  // namespace weft::ml
