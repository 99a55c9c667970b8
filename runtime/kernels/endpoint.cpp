#include "runtime/kernels/endpoint.h"

#include <atomic>

#include "device/endpoint/gpu_side.h"
#include "host/proxy/member.h"
#include "host/rma/bounds.h"
#include "host/rma/waiting.h"
#include "runtime/kernels/support.h"

namespace weft::runtime {
namespace {

using device::abi::Change;

bool has_a_kernel_failed(const proxy::Gpu& gpu) {
  return std::atomic_ref(gpu.memory().board->report.ready).load(std::memory_order_relaxed) != 0;
}

}  // namespace

KernelEndpoint::~KernelEndpoint() {
  // Other failures go unsaid, as they are what ranks see of each other when they all drop their endpoints.
  if (is_open_ && !has_reported_ && gpu_ != nullptr && has_a_kernel_failed(*gpu_)) {
    report(member_->failure().message());
  }
}

Lane& KernelEndpoint::lane() const {
  return support_.messenger_.lane();
}

Status KernelEndpoint::check_is_open() const {
  return is_open_ ? Status() : error(Code::kMisuse, "the kernels' team has been freed");
}

Status KernelEndpoint::check_has_handles() const {
  WEFT_TRY(check_is_open());
  return gpu_ != nullptr ? Status()
                         : support_.lack_of_gpu().within(concat("rank ", rank(), " is only a target"));
}

Status KernelEndpoint::check_target(int target, const SignalChange& change) const {
  WEFT_TRY(check_is_open());
  if (target < 0 || target >= channel_.size()) {
    return error(Code::kInvalidArgument, "there is no rank ", target, " in a team of ", channel_.size());
  }
  if (change.kind != Change::kNone && change.signal >= signal_count_) {
    return error(Code::kOutOfRange, "signal ", change.signal, " is not among the kernels' ", signal_count_,
                 " signals");
  }
  if (change.kind != Change::kNone && !has_gpu_[static_cast<std::size_t>(target)]) {
    return error(Code::kInvalidArgument, "rank ", target, " has no GPU, and so no signals");
  }
  return member_->failure();
}

Result<device::abi::TeamHandle> KernelEndpoint::team() const {
  WEFT_TRY(check_has_handles());
  return gpu_->handle();
}

Result<std::uint32_t> KernelEndpoint::add_handler(am::HandlerKey handler, am::Kind kind) {
  WEFT_TRY(check_has_handles());
  return member_->add_handler(handler, kind);
}

std::optional<Buffer> KernelEndpoint::classify(Bytes memory) const {
  if (gpu_ == nullptr) {
    return std::nullopt;
  }
  return gpu_->classify(const_cast<std::byte*>(memory.data()), memory.size());
}

Status KernelEndpoint::put(rma::Window& window, const View& source, const rma::Place& target,
                           const SignalChange& change) {
  WEFT_TRY(check_target(target.rank, change));
  Result<Added> added = find(window);
  WEFT_TRY(added.status());
  const Call call(*this);
  const bool is_plain = source.on_host() && source.is_contiguous() && target.layout == nullptr;
  if (!is_plain || window.unit_bytes(target.rank) != 1) {
    WEFT_TRY(window.put(source, target));
    WEFT_TRY(window.flush(target.rank));
  } else if (source.size != 0) {
    if (const Status inside = rma::check_within({target.offset, source.size}, window.size_bytes(target.rank));
        !inside.ok()) {
      return inside.within(concat("put to rank ", target.rank));
    }
    WEFT_TRY(member_->put(target.rank, added->number, static_cast<std::size_t>(target.offset),
                          source.buffer().bytes()));
  }
  return change.kind == Change::kNone
             ? Status()
             : member_->notify(target.rank, change.kind, change.signal, change.value);
}

Status KernelEndpoint::notify(int rank, const SignalChange& change) {
  WEFT_TRY(check_target(rank, change));
  const Call call(*this);
  return change.kind == Change::kNone ? Status()
                                      : member_->notify(rank, change.kind, change.signal, change.value);
}

Status KernelEndpoint::quiet() {
  WEFT_TRY(check_is_open());
  const Call call(*this);
  return member_->quiet();
}

Status KernelEndpoint::failure() {
  WEFT_TRY(check_is_open());
  Status found = member_->failure();
  has_reported_ |= !found.ok();
  return found;
}

Status KernelEndpoint::abort(std::string_view reason) {
  // Another thread may be in free(), which this ends.
  if (member_ == nullptr) {
    return check_is_open();
  }
  member_->fail(error(Code::kAborted, "rank ", rank(), " has aborted: ", reason));
  return {};
}

Status KernelEndpoint::free() {
  WEFT_TRY(check_is_open());
  is_open_ = false;
  rma::await(lane(), "other threads' calls on the kernels' team", [&] { return calls_ == 0; });
  windows_.clear();
  if (gpu_ != nullptr) {
    if (const Status state = gpu_->examine(); !state.ok()) {
      member_->fail(state.within(concat("the GPU of rank ", rank())));
    }
    // Before the others can learn that this rank has left, and free what it maps.
    if (member_->quiet().ok()) {
      gpu_->disconnect();
    }
  }
  const Status left = member_->leave();
  if (left.ok() && gpu_ != nullptr) {
    gpu_->mark_unused();
  }
  member_.reset();
  gpu_.reset();
  return has_reported_ ? Status() : left;
}

void KernelEndpoint::start_leaving() {
  if (is_open_) {
    member_->start_leaving();
  }
}

Status KernelEndpoint::close() {
  if (!std::exchange(is_open_, false)) {
    return {};
  }
  const Status found = member_->failure();
  windows_.clear();
  member_.reset();
  gpu_.reset();
  return has_reported_ ? Status() : found;
}

}  // namespace weft::runtime
