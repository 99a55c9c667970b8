#include "ml/group/communicator.h"

#include <unistd.h>

#include "ml/group/engine.h"
#include "ml/group/roster.h"

namespace weft::ml {

Result<std::shared_ptr<Communicator>> Communicator::open(Rendezvous& rendezvous, const Options& options) {
  Roster::of_this_process().reap(Roster::Gpu::kMayWait);
  Result<std::shared_ptr<Engine>> engine = Engine::open(rendezvous, options);
  WEFT_TRY(engine.status());
  Roster::of_this_process().add(*engine);
  return std::shared_ptr<Communicator>(new Communicator(std::move(*engine)));
}

Communicator::Communicator(std::shared_ptr<Engine> engine) : engine_(std::move(engine)), process_(getpid()) {}

// In a forked child, the copy of the parent's roster keeps the engine from being destroyed.
Communicator::~Communicator() {
  if (!check_process().ok()) {
    return;
  }
  engine_->abort(kHasDestroyed);
  const Roster::Gpu gpu = engine_->has_closed_in_order() ? Roster::Gpu::kMayWait : Roster::Gpu::kMustNotWait;
  engine_.reset();
  Roster::of_this_process().reap(gpu);
}

Status Communicator::check_process() const {
  return getpid() == process_ ? Status()
                              : error(Code::kMisuse, "a forked child cannot use its parent's group");
}

Status Communicator::run(std::span<const Call> calls, Timeout timeout) {
  WEFT_TRY(check_process());
  engine_->stream_calls().note_barriers(calls);
  return engine_->host_collectives().run(calls, timeout);
}

Result<Communicator::Ticket> Communicator::start(std::vector<Call> calls, Timeout timeout, OnDone on_done) {
  WEFT_TRY(check_process());
  engine_->stream_calls().note_barriers(calls);
  return engine_->host_collectives().start(std::move(calls), timeout, std::move(on_done));
}

Result<Communicator::Ticket> Communicator::start(const Transfer& transfer, OnDone on_done) {
  WEFT_TRY(check_process());
  return engine_->host_transfers().start(transfer, std::move(on_done));
}

Status Communicator::attend(const Ticket& ticket, Timeout timeout) {
  WEFT_TRY(check_process());
  ticket->attend(timeout);
  return {};
}

Status Communicator::use_gpu(int ordinal) {
  WEFT_TRY(check_process());
  return engine_->stream_calls().use_gpu(ordinal);
}

Status Communicator::connect_gpus() {
  WEFT_TRY(check_process());
  WEFT_TRY(engine_->stream_calls().connect());
  // Or a rank's first kernel could wait for one of the same process, whose set-up waits for that kernel.
  const Call barrier{.description = "the set-up of the GPUs"};
  return run({&barrier, 1}, timeout());
}

Status Communicator::enqueue(const Call& call, void* stream) {
  WEFT_TRY(check_process());
  return engine_->stream_calls().enqueue(call, stream);
}

Status Communicator::enqueue(std::span<const Transfer> transfers, void* stream) {
  WEFT_TRY(check_process());
  return engine_->stream_calls().enqueue(transfers, stream);
}

Result<void*> Communicator::fork(std::span<void* const> streams) {
  WEFT_TRY(check_process());
  return engine_->stream_calls().fork(streams);
}

Status Communicator::join(std::span<void* const> streams) {
  WEFT_TRY(check_process());
  return engine_->stream_calls().join(streams);
}

Status Communicator::failure() {
  WEFT_TRY(check_process());
  return engine_->has_closed_in_order() ? Status() : engine_->watchdog().look_for_failure();
}

Timeout Communicator::timeout() const {
  return engine_->watchdog().timeout();
}

void Communicator::set_timeout(Timeout timeout) {
  engine_->watchdog().set_timeout(timeout);
}

Status Communicator::close() {
  WEFT_TRY(check_process());
  return engine_->close();
}

void Communicator::abort() {
  if (check_process().ok()) {
    engine_->abort("has aborted the group");
  }
}

void leave_all_communicators(Timeout patience) {
  Roster::of_this_process().leave_all(patience);
}

}  // namespace weft::ml
