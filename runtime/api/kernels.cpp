#include "weft/kernels.h"

#include "runtime/api/access_arguments.h"
#include "runtime/api/handler_state.h"
#include "runtime/api/window_state.h"
#include "runtime/kernels/endpoint.h"
#include "runtime/kernels/kernel_images.h"

namespace weft {
namespace detail {

// An object of the engine, which has to go under the lane's lock.
template <class Engine>
class Held {
 public:
  Held(std::shared_ptr<Door> door, std::shared_ptr<Engine> engine)
      : door_(std::move(door)), engine_(std::move(engine)) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() {
    const LaneGuard guard(door_->instance->lane());
    engine_.reset();
  }

  const std::shared_ptr<Door>& door() const { return door_; }
  Engine& engine() const { return *engine_; }

 private:
  std::shared_ptr<Door> door_;
  std::shared_ptr<Engine> engine_;
};

class KernelsState : public Held<runtime::KernelEndpoint> {
  using Held::Held;
};

class ImagesState : public Held<runtime::KernelImages> {
  using Held::Held;
};

struct HandleAccess {
  static const HandlerState* state(const Handle& handle) { return handle.state_; }
};

}  // namespace detail

namespace {

using detail::Call;
using detail::WindowCall;
using runtime::KernelEndpoint;

KernelEndpoint::Options engine_options(const KernelOptions& options) {
  return {.signal_count = options.signal_count, .time_limit = options.time_limit, .version = options.version};
}

KernelEndpoint::SignalChange engine_change(const device::Signal::Change& change) {
  return {change.kind, change.index, change.value};
}

}  // namespace

Kernels::Kernels(const Team& team, const KernelOptions& options) {
  const Call call(detail::door_of(team), "Kernels");
  call.check_may_block();
  const std::unique_ptr<coll::Team> own = detail::TeamAccess::state(team)->team().duplicate();
  state_ = std::make_shared<detail::KernelsState>(
      detail::door_of(team),
      call.value_of(KernelEndpoint::create(call.instance().kernels(), own->group(), own->channel().context,
                                           engine_options(options))));
}

device::Team Kernels::team() const {
  const Call call(state_->door(), "Kernels::team");
  return device::detail::Access::team(call.value_of(state_->engine().team()));
}

device::abi::WindowHandle Kernels::handle_of(const UntypedWindow& window) const {
  const Call call(state_->door(), "Kernels::window");
  const WindowCall on_window(window, call.name(), Call::Kind::kPoll);
  KernelEndpoint& endpoint = state_->engine();
  call.check(endpoint.add_window(on_window.engine_to_block()));
  return endpoint.has_handles() ? call.value_of(endpoint.window(on_window.engine()))
                                : device::abi::WindowHandle{};
}

Kernels::HandlerHandle Kernels::handle_of(const detail::Handle& handler, bool has_payload) const {
  const Call call(state_->door(), "Kernels::handler");
  const detail::HandlerState* state = detail::HandleAccess::state(handler);
  if (state == nullptr) {
    call.fail(Code::kMisuse, "the handler is empty: it was never assigned, or was moved from");
  }
  const am::Kind kind = has_payload ? am::Kind::kMedium : am::Kind::kShort;
  return {call.value_of(state_->engine().team()),
          call.value_of(state_->engine().add_handler(state->key, kind))};
}

void Kernels::put(const UntypedWindow& window, const Target& target, std::size_t unit_bytes,
                  const detail::LocalBytes& source, const device::Signal::Change& change) const {
  const Call call(state_->door(), "Kernels::put");
  const WindowCall on_window(window, call.name(), Call::Kind::kPoll);
  const std::optional<Buffer> known = state_->engine().classify(source.memory);
  const Buffer memory = known ? *known : call.instance().classify(source.memory.data(), source.memory.size());
  const View view =
      source.layout == nullptr ? memory : detail::laid_out(call, memory, detail::flat(*source.layout));
  call.check(state_->engine().put(on_window.engine_to_block(), view,
                                  detail::place_of(call, target, unit_bytes), engine_change(change)));
}

void Kernels::notify(Rank target, const device::Signal::Change& change) const {
  const Call call(state_->door(), "Kernels::notify");
  call.check_may_block();
  call.check(state_->engine().notify(target.value, engine_change(change)));
}

void Kernels::quiet() const {
  const Call call(state_->door(), "Kernels::quiet");
  call.check_may_block();
  call.check(state_->engine().quiet());
}

void Kernels::check() const {
  const Call call(state_->door(), "Kernels::check", Call::Kind::kPoll);
  call.check(state_->engine().failure());
}

void Kernels::abort(const std::string& reason) const {
  const Call call(state_->door(), "Kernels::abort");
  call.check(state_->engine().abort(reason));
}

void Kernels::free() const {
  const Call call(state_->door(), "Kernels::free");
  call.check_may_block();
  call.check(state_->engine().free());
}

Images::Images(const Runtime& runtime, int count, const ImageOptions& options) {
  const std::shared_ptr<detail::Door>& door = detail::door_of(runtime.world());
  const Call call(door, "Images");
  call.check_may_block();
  state_ = std::make_shared<detail::ImagesState>(
      door, call.value_of(runtime::KernelImages::create(
                call.instance().kernels(), count, engine_options(options.kernels), options.maps_regions)));
}

device::Team Images::team(Rank image) const {
  const Call call(state_->door(), "Images::team");
  call.check_rank(image, state_->engine().size());
  return device::detail::Access::team(state_->engine().team(image.value));
}

std::vector<device::abi::WindowHandle> Images::handles_of(
    std::span<const std::span<std::byte>> regions) const {
  const Call call(state_->door(), "Images::window");
  call.check_may_block();
  std::vector<Buffer> buffers;
  for (const std::span<std::byte> region : regions) {
    buffers.push_back(call.instance().classify(region.data(), region.size()));
  }
  return call.value_of(state_->engine().add_window(buffers));
}

void Images::check() const {
  const Call call(state_->door(), "Images::check", Call::Kind::kPoll);
  call.check(state_->engine().failure());
}

}  // namespace weft
