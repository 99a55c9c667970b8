#include "ml/torch/work.h"

#include <c10/core/StreamGuard.h>

#include <algorithm>
#include <thread>

#include "ml/torch/errors.h"

namespace weft::ml::pytorch {
namespace {

FuturePtr make_future(std::vector<c10::Device> devices = {}) {
  return c10::make_intrusive<c10::ivalue::Future>(c10::ListType::ofTensors(), std::move(devices));
}

bool waits_block_the_host() {
  static const char* const kSetting = std::getenv("TORCH_NCCL_BLOCKING_WAIT");
  return kSetting != nullptr && std::string_view(kSetting) == "1";
}

}  // namespace

// ---- HostWork

WorkPtr HostWork::ended(Label label) {
  auto work = c10::make_intrusive<HostWork>(std::move(label));
  work->end({}, -1);
  return work;
}

WorkPtr HostWork::start(Label label, Staging staging, std::shared_ptr<Communicator> communicator,
                        c10::function_ref<Result<Communicator::Ticket>(OnDone)> begin) {
  auto work = c10::make_intrusive<HostWork>(std::move(label));
  work->staging_ = std::move(staging);
  work->communicator_ = std::move(communicator);
  work->ticket_ = value_of(begin([work](const Status& outcome, int sender) { work->end(outcome, sender); }));
  return work;
}

void HostWork::end(const Status& outcome, int sender) {
  std::exception_ptr failure;
  try {
    check(outcome);
    if (const std::optional<Staging> staging = std::exchange(staging_, std::nullopt)) {
      staging->write_back();
    }
  } catch (...) {
    failure = std::current_exception();
  }
  sender_ = sender;
  std::unique_lock<std::mutex> held(future_mutex_);
  outcome_ = failure;
  const FuturePtr future = future_;
  held.unlock();
  if (future) {
    settle(*future);  // first, so that it has its value when a wait returns
  }
  finish(failure);
}

void HostWork::settle(c10::ivalue::Future& future) const {
  if (*outcome_) {
    future.setError(*outcome_);
  } else {
    future.markCompleted(results_);
  }
}

FuturePtr HostWork::getFuture() {
  const std::lock_guard<std::mutex> held(future_mutex_);
  if (!future_) {
    future_ = make_future();
    if (outcome_) {
      settle(*future_);
    }
  }
  return future_;
}

bool HostWork::wait(std::chrono::milliseconds timeout) {
  const bool has_timeout = timeout > kNoTimeout;
  // A thread that runs a collective could not leave it in time.
  if (ticket_ != nullptr && !has_timeout) {
    check(communicator_->attend(ticket_, communicator_->timeout()));
  }
  return Work::wait(has_timeout ? timeout : kNoTimeout);
}

// ---- StreamWork

StreamWork::StreamWork(Label label, std::shared_ptr<Communicator> communicator, c10::Stream stream)
    : Work(label.rank, label.type),
      results_(std::move(label.results)),
      communicator_(std::move(communicator)),
      stream_(stream),
      end_(stream.device_type()) {
  end_.record(stream_);
}

void StreamWork::synchronize() {
  end_.block(c10::impl::VirtualGuardImpl(stream_.device_type()).getStream(stream_.device()));
  Work::synchronize();
}

bool StreamWork::wait(std::chrono::milliseconds timeout) {
  synchronize();
  const auto start = std::chrono::steady_clock::now();
  while (timeout > kNoTimeout && !isCompleted()) {
    if (std::chrono::floor<Timeout>(std::chrono::steady_clock::now() - start) >= timeout) {
      check(
          error(Code::kAborted, "the wait for a call on a stream timed out after ", timeout.count(), " ms"));
    }
    std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
  if (waits_block_the_host()) {
    end_.synchronize();
  }
  check(communicator_->failure());
  return true;
}

// It is complete at once, and makes its users' streams wait for this one.
FuturePtr StreamWork::getFuture() {
  const c10::StreamGuard guard(stream_);
  FuturePtr future = make_future({stream_.device()});
  future->markCompleted(results_);
  return future;
}

// ---- CoalescedWork

bool CoalescedWork::wait(std::chrono::milliseconds timeout) {
  TORCH_CHECK(is_closed_, "weft: a send or receive on a GPU cannot be waited for before its batch has ended");
  for (const WorkPtr& part : parts_) {
    part->wait(timeout);
  }
  Work::synchronize();
  return true;
}

bool CoalescedWork::isCompleted() {
  return is_closed_ && std::ranges::all_of(parts_, [](const WorkPtr& part) { return part->isCompleted(); });
}

bool CoalescedWork::isSuccess() const {
  return std::ranges::all_of(parts_, [](const WorkPtr& part) { return part->isSuccess(); });
}

std::vector<at::Tensor> CoalescedWork::result() {
  std::vector<at::Tensor> all;
  for (const WorkPtr& part : parts_) {
    std::ranges::copy(part->result(), std::back_inserter(all));
  }
  return all;
}

// Each part's future leads on to the next one's, so that a GPU's streams wait for all.
FuturePtr CoalescedWork::getFuture() {
  FuturePtr joined = parts_.empty() ? HostWork::ended({})->getFuture() : parts_.front()->getFuture();
  for (const WorkPtr& part : c10::ArrayRef(parts_).slice(parts_.empty() ? 0 : 1)) {
    const auto go_on = [next = part->getFuture()](c10::ivalue::Future& earlier) {
      earlier.wait();
      std::ignore = earlier.value();  // throws its failure
      return next;
    };
    joined = joined->thenAsync(go_on, c10::ListType::ofTensors());
  }
  const auto give_all = [all = result()](c10::ivalue::Future& last) {
    std::ignore = last.value();
    return c10::IValue(all);
  };
  return joined->then(give_all, c10::ListType::ofTensors());
}

}  // namespace weft::ml::pytorch
