// Making windows, and their synchronisation.

#include "weft/window.h"

#include <vector>

#include "runtime/api/window_state.h"

namespace weft {
namespace {

using detail::Call;
using detail::WindowCall;
using Kind = rma::WindowOptions::Kind;

UntypedWindow make(const Call& call, const Team& team, const WindowOptions& wishes,
                   rma::WindowOptions options) {
  call.check_may_block();
  options.signal_count = wishes.signal_count;
  const std::unique_ptr<coll::Team> own = detail::TeamAccess::state(team)->team().duplicate();
  Result<std::unique_ptr<rma::Window>> made =
      rma::Window::create(call.instance().rma(), own->group(), own->channel().context, options);
  call.check(made.status());
  return detail::WindowAccess::make(team, std::move(*made));
}

std::vector<int> values_of(std::span<const Rank> ranks) {
  std::vector<int> values;
  values.reserve(ranks.size());
  for (const Rank rank : ranks) {
    values.push_back(rank.value);
  }
  return values;
}

}  // namespace

UntypedWindow UntypedWindow::allocate(const Team& team, std::size_t count, std::size_t unit_bytes,
                                      const WindowOptions& options) {
  const Call call(detail::door_of(team), "Window::allocate");
  rma::WindowOptions allocated{.kind = Kind::kAllocated};
  if (__builtin_mul_overflow(count, unit_bytes, &allocated.size_bytes)) {
    allocated.objection = error(Code::kOutOfResources, count, " elements of ", unit_bytes,
                                " bytes do not fit in an address space");
  }
  return make(call, team, options, std::move(allocated));
}

UntypedWindow UntypedWindow::register_memory(const Team& team, std::span<std::byte> memory,
                                             const WindowOptions& options) {
  const Call call(detail::door_of(team), "Window::register_memory");
  return make(call, team, options,
              {.kind = Kind::kRegistered, .memory = call.instance().classify(memory.data(), memory.size())});
}

UntypedWindow UntypedWindow::dynamic(const Team& team, const WindowOptions& options) {
  const Call call(detail::door_of(team), "Window::dynamic");
  return make(call, team, options, {.kind = Kind::kDynamic});
}

std::size_t UntypedWindow::attach(std::span<std::byte> memory) const {
  const WindowCall call(*this, "Window::attach");
  call.check(call.engine().attach(call.instance().classify(memory.data(), memory.size())));
  return reinterpret_cast<std::uintptr_t>(memory.data());
}

void UntypedWindow::detach(const void* memory) const {
  const WindowCall call(*this, "Window::detach");
  call.check(call.engine().detach(memory, call.instance().check_may_block()));
}

const Team& UntypedWindow::team() const {
  return state_->team();
}

void UntypedWindow::free() const {
  const WindowCall call(*this, "Window::free");
  if (call.is_borrowed()) {
    call.fail(Code::kMisuse, "the window is MPI's; free it with MPI_Win_free");
  }
  call.check(call.engine_to_block().check_no_epoch());
  call.instance().finish_streams(&call.engine());
  const Status outcome = call.instance().kernels().free_window(call.engine());
  state_->end();
  call.check(outcome);
}

std::size_t UntypedWindow::size_bytes(Rank owner) const {
  const WindowCall call(*this, "Window::size");
  call.check_rank(owner, team().size());
  return call.engine().size_bytes(owner.value);
}

std::optional<std::span<std::byte>> UntypedWindow::mapped_bytes(Rank owner) const {
  const WindowCall call(*this, "Window::mapped");
  call.check_rank(owner, team().size());
  const std::optional<Buffer> memory = call.engine().mapped(owner.value);
  return memory ? std::optional(std::span(memory->data, memory->size)) : std::nullopt;
}

void UntypedWindow::flush(Rank target) const {
  const WindowCall call(*this, "Window::flush");
  call.check(call.engine_to_block().flush(target.value));
}

void UntypedWindow::quiet() const {
  const WindowCall call(*this, "Window::quiet");
  call.check(call.engine_to_block().flush_all());
}

void UntypedWindow::fence() const {
  WindowCall(*this, "Window::fence").engine().order();
}

std::uint64_t UntypedWindow::read(Signal signal) const {
  const WindowCall call(*this, "Window::read", Call::Kind::kPoll);
  return call.value_of(call.engine().read_signal(signal.index));
}

std::uint64_t UntypedWindow::wait_at_least(Signal signal, std::uint64_t value) const {
  const WindowCall call(*this, "Window::wait_at_least");
  return call.value_of(call.engine_to_block().wait_for_signal(
      signal.index, [&](std::uint64_t seen) { return seen >= value; }));
}

void UntypedWindow::wait_until_equal(Signal signal, std::uint64_t value) const {
  const WindowCall call(*this, "Window::wait_until_equal");
  call.value_of(call.engine_to_block().wait_for_signal(signal.index,
                                                       [&](std::uint64_t seen) { return seen == value; }));
}

void UntypedWindow::lock(Rank target, LockMode mode) const {
  const WindowCall call(*this, "Window::lock");
  call.check(call.engine_to_block().lock(
      target.value, mode == LockMode::kShared ? rma::LockMode::kShared : rma::LockMode::kExclusive));
}

void UntypedWindow::unlock(Rank target) const {
  const WindowCall call(*this, "Window::unlock");
  call.check(call.engine_to_block().unlock(target.value));
}

void UntypedWindow::lock_all() const {
  const WindowCall call(*this, "Window::lock_all");
  call.check(call.engine_to_block().lock_all());
}

void UntypedWindow::unlock_all() const {
  const WindowCall call(*this, "Window::unlock_all");
  call.check(call.engine_to_block().unlock_all());
}

void UntypedWindow::collective_fence() const {
  const WindowCall call(*this, "Window::collective_fence");
  call.check(call.engine_to_block().fence());
}

void UntypedWindow::post(std::span<const Rank> origins) const {
  const WindowCall call(*this, "Window::post");
  call.check(call.engine().post(values_of(origins)));
}

void UntypedWindow::start(std::span<const Rank> targets) const {
  const WindowCall call(*this, "Window::start");
  call.check(call.engine_to_block().start(values_of(targets)));
}

void UntypedWindow::complete() const {
  const WindowCall call(*this, "Window::complete");
  call.check(call.engine_to_block().complete());
}

void UntypedWindow::wait() const {
  const WindowCall call(*this, "Window::wait");
  call.check(call.engine_to_block().wait());
}

bool UntypedWindow::test() const {
  const WindowCall call(*this, "Window::test", Call::Kind::kPoll);
  return call.value_of(call.engine_to_block().test());
}

}  // namespace weft
