#include "host/layout/flat_layout.h"
#include "runtime/api/handler_state.h"
#include "runtime/api/window_state.h"

namespace weft {
namespace detail {

View checked_view(const Call& call, Bytes bytes, const Layout* layout) {
  View view = layout == nullptr ? View(Buffer::host(bytes)) : view_of(bytes.data(), flat(*layout), 1);
  if (view.size == 0) {
    return view;
  }
  if (bytes.data() == nullptr) {
    call.fail(Code::kInvalidArgument, "the address of ", view.size, " bytes is null");
  }
  const std::byte* first = displace(bytes.data(), layout == nullptr ? 0 : layout->begin_offset());
  view.space = call.instance().classify(first, view.size).space;
  return view;
}

am::Place checked_place(const Call& call, const UntypedWindow* window, std::size_t offset_bytes, Peer peer,
                        std::size_t size_bytes) {
  if (window == nullptr) {
    call.fail(Code::kInvalidArgument,
              "a long payload that was received has no landing; make a new Long of it");
  }
  const rma::Window& engine = engine_of(*window, call.name());
  const auto owner = [&] { return call.lane().peers().name(peer); };
  const std::optional<int> rank = engine.group()->rank_of(peer);
  if (!rank) {
    call.fail(Code::kInvalidArgument, owner(), " has no part in the window");
  }
  call.check(am::check_bounds(offset_bytes, size_bytes, engine.size_bytes(*rank), owner));
  return {static_cast<std::uint64_t>(engine.id()), offset_bytes};
}

void check_argument_bytes(const Call& call, std::size_t given, std::size_t declared) {
  // Types fix all other arguments.
  if (given != declared) {
    call.fail(Code::kMismatch, given / sizeof(std::int64_t),
              " integers were given, and the handler declares ", declared / sizeof(std::int64_t));
  }
}

JointRequest* event_of(const Call& call, Event* event) {
  return event == nullptr ? nullptr : &call.state_of(*event);
}

am::Callback take_callback(const Call& call, WhenDone& done) {
  if (!Access::callback(done)) {
    return {};
  }
  return [name = call.name(), callback = std::move(Access::callback(done))](const Status& outcome) {
    if (outcome.ok()) {
      callback(nullptr);
    } else {
      const Error failure = make_error(name, outcome);
      callback(&failure);
    }
  };
}

void check_elements(Bytes bytes, std::size_t element_bytes, std::size_t alignment) {
  if (bytes.size() % element_bytes != 0) {
    throw_error("Payload::as", error(Code::kMismatch, "a payload of ", bytes.size(),
                                     " bytes is no whole number of elements of ", element_bytes));
  }
  if (!bytes.empty() && reinterpret_cast<std::uintptr_t>(bytes.data()) % alignment != 0) {
    throw_error("Payload::as",
                error(Code::kInvalidArgument, "the payload at ", static_cast<const void*>(bytes.data()),
                      " is not aligned to ", alignment));
  }
}

}  // namespace detail

Integers::Integers(std::span<const std::int64_t> values) : size_(values.size()) {
  if (size_ > kMaxCount) {
    detail::throw_error("Integers",
                        error(Code::kInvalidArgument, size_, " integers are over the limit of ", kMaxCount));
  }
  std::copy(values.begin(), values.end(), values_.begin());
}

// ---- The target's side of a rendezvous

namespace {

// A copy, which keeps the instance alive to the end of the call that decides.
std::shared_ptr<detail::Door> undecided(const std::shared_ptr<detail::Door>& door, const char* call) {
  if (door == nullptr) {
    detail::throw_error(call, error(Code::kMisuse, "the payload has been accepted, refused or moved away"));
  }
  return door;
}

}  // namespace

Incoming& Incoming::operator=(Incoming&& other) noexcept {
  Incoming taken(std::move(other));
  std::swap(door_, taken.door_);
  std::swap(serial_, taken.serial_);
  size_bytes_ = taken.size_bytes_;
  return *this;
}

Incoming::~Incoming() {
  if (door_ != nullptr) {
    runtime::Instance& instance = *door_->instance;
    const LaneGuard guard(instance.lane());
    instance.active_messages().rendezvous().drop(serial_);
  }
}

void Incoming::accept(DestinationBytes destination, WhenDone done) {
  accept(destination.bytes, nullptr, std::move(done));
}

void Incoming::accept(void* origin, const Layout& layout, WhenDone done) {
  accept(std::span(static_cast<std::byte*>(origin), 0), &layout, std::move(done));
}

void Incoming::accept(std::span<std::byte> bytes, const Layout* layout, WhenDone done) {
  constexpr const char* kName = "Incoming::accept";
  const std::shared_ptr<detail::Door> door = undecided(door_, kName);
  const detail::Call call(door, kName);
  call.check(call.instance().active_messages().rendezvous().accept(
      serial_, checked_view(call, bytes, layout), event_of(call, detail::Access::event(done)),
      take_callback(call, done)));
  door_.reset();
}

void Incoming::refuse(std::string_view reason) {
  constexpr const char* kName = "Incoming::refuse";
  const std::shared_ptr<detail::Door> door = undecided(door_, kName);
  const detail::Call call(door, kName);
  const Status cause =
      error(Code::kRefused, call.lane().peers().name(PeerTable::self()), " refused it: ", reason);
  call.check(call.instance().active_messages().rendezvous().refuse(serial_, cause));
  door_.reset();
}

}  // namespace weft
