#include "host/rma/window.h"

#include <array>

#include "host/rma/direct.h"
#include "host/rma/making.h"
#include "host/rma/service.h"
#include "host/rma/waiting.h"

namespace weft::rma {
namespace {

Status check_dynamic(const Core& core) {
  return core.is_dynamic() ? Status() : error(Code::kInvalidArgument, "the window is not a dynamic one");
}

Status access_any(Core& core, const Effect& effect, const View& operand, const View& result,
                  const Place& target, Completion* done, const Buffer& expected = {},
                  bool has_own_flush = false) {
  const Footprint footprint{0, effect.has_result() ? result.size : operand.size};
  Access access{effect, footprint, operand, result, expected, has_own_flush};
  if (access.target.size_bytes != 0) {
    const std::size_t unit_bytes = core.region(target.rank).unit_bytes;
    access.target.layout = target.layout;
    if (__builtin_mul_overflow(target.offset, unit_bytes, &access.target.offset_bytes)) {
      return error(Code::kOutOfRange, describe(effect.action, target.rank), ": offset ", target.offset,
                   " in units of ", unit_bytes, " bytes lies outside any address space");
    }
  }
  return core.start(target.rank, access, done);
}

[[gnu::always_inline]] inline bool try_directly(const Window& window, const Effect& effect,
                                                const View& operand, const View& result,
                                                const Place& target) {
  const auto is_plain = [](const View& view) { return view.is_contiguous() && view.on_host(); };
  if (target.layout != nullptr || !is_plain(operand) || !is_plain(result) ||
      effect.notice.kind != Notice::Kind::kNone) {
    return false;
  }
  const Direct direct(window, target.rank);
  if (effect.action == Action::kPut) {
    return direct.try_put(operand.origin, target.offset, operand.size);
  }
  if (effect.action == Action::kGet) {
    return direct.try_get(result.origin, target.offset, result.size);
  }
  return direct.try_update(effect, operand.origin, result.origin, target.offset,
                           effect.has_result() ? result.size : operand.size);
}

}  // namespace

Result<std::unique_ptr<Window>> Window::create(Service& service, std::shared_ptr<const Group> group,
                                               ContextId context, const WindowOptions& options) {
  const TraceSpan span(service.lane().observer(), "make window");
  Result<Core*> core = make_core(service, std::move(group), context, options);
  WEFT_TRY(core.status());
  return std::unique_ptr<Window>(new Window(**core, options.needs_epochs));
}

Window::Window(Core& core, bool needs_epochs)
    : core_(core), epochs_(std::make_unique<Epochs>(core, needs_epochs)) {}

Window::~Window() {
  core_.service().retire(core_);
}

Status Window::check_no_epoch() const {
  return epochs_->check_all_closed();
}

Status Window::free() {
  WEFT_TRY(check_no_epoch());
  Status met = epochs_->meet();
  if (met.ok()) {
    core_.forget_others();
  }
  core_.close();
  core_.finish_serving();
  return met;
}

WindowId Window::id() const {
  return core_.id();
}

int Window::rank() const {
  return core_.rank();
}

int Window::size() const {
  return core_.size();
}

const std::shared_ptr<const Group>& Window::group() const {
  return core_.group();
}

std::size_t Window::size_bytes(int rank) const {
  return core_.region(rank).size_bytes;
}

std::size_t Window::unit_bytes(int rank) const {
  return core_.region(rank).unit_bytes;
}

bool Window::is_on_host_everywhere() const {
  for (int rank = 0; rank < size(); ++rank) {
    if (!core_.region(rank).is_on_host) {
      return false;
    }
  }
  return true;
}

std::optional<Buffer> Window::mapped(int rank) const {
  const Region& region = core_.region(rank);
  return region.control == nullptr ? std::nullopt : std::optional(region.buffer());
}

Control& Window::control() const {
  return *core_.own().control;
}

Status Window::attach(const Buffer& memory) {
  WEFT_TRY(check_dynamic(core_));
  Result<Domain*> domain = find_domain(memory);
  WEFT_TRY(domain.status());
  return core_.attachments().attach(memory, *domain);
}

Status Window::detach(const void* base, const Status& may_wait) {
  WEFT_TRY(check_dynamic(core_));
  if (core_.is_serving() && !may_wait.ok()) {
    return may_wait.within("accesses to the window are under way");
  }
  WEFT_TRY(core_.attachments().detach(base));
  core_.finish_serving();
  return {};
}

[[gnu::always_inline]] inline Status Window::access(const Effect& effect, const View& operand,
                                                    const View& result, const Place& target,
                                                    Completion* done) {
  WEFT_TRY(core_.check_rank(target.rank));
  WEFT_TRY(epochs_->admit_access(target.rank));
  if (!try_directly(*this, effect, operand, result, target)) {
    return access_any(core_, effect, operand, result, target, done);
  }
  if (done != nullptr) {
    done->complete({});
  }
  return {};
}

Status Window::put(const View& source, const Place& target, Completion* done, const Notice& notice) {
  return access({.action = Action::kPut, .notice = notice}, source, {}, target, done);
}

Status Window::get(const View& destination, const Place& target, Completion* done) {
  return access({.action = Action::kGet}, {}, destination, target, done);
}

Status Window::accumulate(const View& source, const Place& target, const Update& update, Completion* done) {
  const View operand = update.kind == Update::Kind::kNoOp ? View() : source;
  return access({Action::kAccumulate, update}, operand, {}, target, done);
}

Status Window::get_accumulate(const View& source, const View& previous, const Place& target,
                              const Update& update, Completion* done) {
  const bool has_operand = update.kind != Update::Kind::kNoOp;
  if (has_operand && source.size != previous.size) {
    return error(Code::kInvalidArgument, describe(Action::kGetAccumulate, target.rank), ": the source has ",
                 source.size, " bytes, but the buffer for the previous values has ", previous.size);
  }
  return access({Action::kGetAccumulate, update}, has_operand ? source : View(), previous, target, done);
}

Status Window::fetch_and_op(const void* operand, void* previous, const Place& target, const Update& update,
                            Completion* done) {
  const std::size_t size_bytes = element_bytes(update);
  std::array<std::byte, kMostElementBytes> copy;  // `previous` may be the same memory
  const Buffer source{copy.data(), update.kind == Update::Kind::kNoOp ? 0 : size_bytes};
  std::copy_n(static_cast<const std::byte*>(operand), source.size, source.data);
  return access({Action::kGetAccumulate, update}, source, Buffer::host(previous, size_bytes), target, done);
}

Status Window::compare_and_swap(const Buffer& expected, const Buffer& desired, const Buffer& previous,
                                ElementType type, const Place& target, Completion* done) {
  const Effect effect{Action::kCompareAndSwap, {Update::Kind::kReplace, {type}}};
  const Place place{target.rank, target.offset};
  if (!expected.on_host() || !desired.on_host()) [[unlikely]] {
    WEFT_TRY(core_.check_rank(target.rank));
    WEFT_TRY(epochs_->admit_access(target.rank));
    return access_any(core_, effect, desired, previous, place, done, expected);
  }
  std::array<std::byte, 2 * kMostElementBytes> both;
  std::memcpy(both.data(), desired.data, desired.size);
  std::memcpy(both.data() + desired.size, expected.data, expected.size);
  return access(effect, Buffer{both.data(), 2 * desired.size}, previous, place, done);
}

Status Window::flush(int rank) {
  WEFT_TRY(core_.check_rank(rank));
  if (Direct(*this, rank).try_flush()) [[likely]] {
    return {};
  }
  WEFT_TRY(epochs_->admit_flush(rank));
  return core_.flush(rank, Core::Depth::kRemote);
}

Result<Window::OwnFlush> Window::put_and_flush(const View& source, const Place& target, Completion& done,
                                               const Notice& notice) {
  WEFT_TRY(core_.check_rank(target.rank));
  WEFT_TRY(epochs_->admit_access(target.rank));
  const std::uint64_t first = core_.start_flush(target.rank, Core::Depth::kLocal);
  WEFT_TRY(access_any(core_, {.action = Action::kPut, .notice = notice}, source, {}, target, &done, {},
                      /*has_own_flush=*/true));
  return OwnFlush{first, core_.start_flush(target.rank, Core::Depth::kRemote)};
}

std::optional<Status> Window::test_flush(int rank, const OwnFlush& flush) {
  if (!core_.has_flushed(rank, flush.end)) {
    return std::nullopt;
  }
  const Link* way = core_.region(rank).link;
  Status failure = way != nullptr ? way->failure_since(flush.first) : Status();
  return failure.ok() ? core_.lane().peers().death(core_.peer(rank)) : failure;
}

Status Window::flush_all() {
  WEFT_TRY(epochs_->admit_flush({}));
  return core_.flush_all(Core::Depth::kRemote);
}

Status Window::flush_local(int rank) {
  WEFT_TRY(core_.check_rank(rank));
  WEFT_TRY(epochs_->admit_flush(rank));
  return core_.flush(rank, Core::Depth::kLocal);
}

Status Window::flush_local_all() {
  WEFT_TRY(epochs_->admit_flush({}));
  return core_.flush_all(Core::Depth::kLocal);
}

void Window::order() {
  core_.order();
}

void Window::sync() {
  core_.note_unflushed(Core::kStores);
  __sync_synchronize();
  core_.make_occasional_progress();
}

Status Window::wait_for(const Completion& done) {
  if (done.done()) {
    core_.make_occasional_progress();
  } else {
    await(core_.lane(), "a one-sided operation", [&] { return done.done(); });
  }
  return done.status();
}

Result<std::uint64_t> Window::read_signal(std::uint32_t signal) {
  WEFT_TRY(core_.check_signal(signal));
  if (!core_.lane().in_progress()) {
    core_.lane().progress_politely();
  }
  return core_.own().control->signal(signal).load(std::memory_order_acquire);
}

Result<std::uint64_t> Window::wait_for_signal(std::uint32_t signal,
                                              FunctionRef<bool(std::uint64_t)> satisfies) {
  WEFT_TRY(core_.check_signal(signal));
  const Control::Signal& word = core_.own().control->signal(signal);
  std::uint64_t value = 0;
  bool is_satisfied = false;
  const auto look = [&] {
    if (!is_satisfied) {
      value = word.load(std::memory_order_acquire);
      is_satisfied = satisfies(value);
    }
    return is_satisfied;
  };
  const auto obstacle = [&] { return core_.absence(kAnySource); };
  if (const Status status = await(core_.lane(), "a signal", look, obstacle); !status.ok()) {
    return status.within(concat("signal ", signal, " is still ", value));
  }
  return value;
}

Status Window::lock(int rank, LockMode mode, Check check) {
  return epochs_->lock(rank, mode, check);
}

Status Window::unlock(int rank) {
  return epochs_->unlock(rank);
}

Status Window::lock_all(Check check) {
  return epochs_->lock_all(check);
}

Status Window::unlock_all() {
  return epochs_->unlock_all();
}

Status Window::fence(bool opens_epoch) {
  const TraceSpan span(core_.lane().observer(), "window fence");
  return epochs_->fence(opens_epoch);
}

Status Window::post(std::span<const int> origins, Check check) {
  return epochs_->post(origins, check);
}

Status Window::start(std::span<const int> targets, Check check) {
  return epochs_->start(targets, check);
}

Status Window::complete() {
  return epochs_->complete();
}

Status Window::wait() {
  return epochs_->wait();
}

Result<bool> Window::test() {
  return epochs_->test();
}

bool Window::has_lock(int rank) const {
  return epochs_->has_lock(rank);
}

bool Window::has_any_lock() const {
  return epochs_->has_any_lock();
}

bool Window::has_lock_all() const {
  return epochs_->has_lock_all();
}

bool Window::has_started() const {
  return epochs_->has_started();
}

bool Window::has_posted() const {
  return epochs_->has_posted();
}

bool Window::may_access(int rank) const {
  return epochs_->may_access(rank);
}

bool Window::may_access_any() const {
  return epochs_->may_access_any();
}

}  // namespace weft::rma
