#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>

#include "weft/access.h"
#include "weft/team.h"

namespace weft {

namespace detail {
class WindowState;
struct WindowAccess;
}  // namespace detail

struct WindowOptions {
  std::uint32_t signal_count = 0;  // the same in all ranks
};

// The calls of a Window that do not depend on its element type.
//
// Copies refer to the same window. Dropping the last waits for no other rank: it gives up this rank's locks,
// and later accesses to this rank fail at their origins.
class UntypedWindow {
 public:
  // There is no move, which would leave a window empty.
  UntypedWindow(const UntypedWindow&) = default;
  UntypedWindow& operator=(const UntypedWindow&) = default;
  ~UntypedWindow() = default;

  const Team& team() const;
  // Collective: completes all operations of all ranks, and ends the window. Registered memory is then free.
  void free() const;

  // ---- Completion and order. A failure that no call or event has reported is thrown by the next flush.

  // Waits until this rank's earlier operations on `target` have taken effect.
  void flush(Rank target) const;
  // The same for all targets.
  void quiet() const;
  // At each target, earlier puts and updates take effect before later operations. It does not wait.
  void fence() const;

  // ---- This rank's signals. Whoever sees a value also sees the data of the puts that made it.

  // Makes progress once, except in a handler.
  std::uint64_t read(Signal signal) const;
  // Gives the value that it saw. Throws if a member dies meanwhile, or if all others have finalized.
  std::uint64_t wait_at_least(Signal signal, std::uint64_t value) const;
  void wait_until_equal(Signal signal, std::uint64_t value) const;

  // ---- Epochs. No access needs one. A call that ends one flushes first.

  // Locks belong to the rank, not to a thread, and are granted in the order of asking.
  void lock(Rank target, LockMode mode = LockMode::kExclusive) const;
  void unlock(Rank target) const;
  // A shared lock on every rank.
  void lock_all() const;
  void unlock_all() const;

  // Collective: returns once the earlier operations of all ranks have taken effect.
  void collective_fence() const;

  // A target posts to its origins and waits for them; an origin starts on its targets and completes.
  void post(std::span<const Rank> origins) const;
  // Waits for the targets' posts.
  void start(std::span<const Rank> targets) const;
  void complete() const;
  void wait() const;
  // Like wait(), but gives false where that would wait.
  bool test() const;

 protected:
  struct Unit {
    std::size_t size_bytes;
    detail::Number number;
  };

  static UntypedWindow allocate(const Team& team, std::size_t count, std::size_t unit_bytes,
                                const WindowOptions& options);
  static UntypedWindow register_memory(const Team& team, std::span<std::byte> memory,
                                       const WindowOptions& options);
  static UntypedWindow dynamic(const Team& team, const WindowOptions& options);
  std::size_t attach(std::span<std::byte> memory) const;
  void detach(const void* memory) const;

  std::size_t size_bytes(Rank owner) const;
  std::optional<std::span<std::byte>> mapped_bytes(Rank owner) const;

  void put(const Target& target, const Unit& unit, const detail::LocalBytes& source,
           const PutOptions& options) const;
  void get(const Target& target, const Unit& unit, const detail::LocalBytes& destination, Event* event) const;
  void accumulate(const Target& target, const Unit& unit, const detail::LocalBytes& source, Op op,
                  Event* event) const;
  void get_accumulate(const Target& target, const Unit& unit, const detail::LocalBytes& source,
                      const detail::LocalBytes& previous, Op op, Event* event) const;
  void fetch_and_op(const Target& target, const Unit& unit, const void* operand, void* previous, Op op,
                    Event* event) const;
  void compare_and_swap(const Target& target, const Unit& unit, const void* expected, const void* desired,
                        void* previous, Event* event) const;

 private:
  friend struct detail::WindowAccess;

  explicit UntypedWindow(std::shared_ptr<detail::WindowState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::WindowState> state_;
};

// One region of memory in each rank of a team, which all of them can read, write and update with no call by
// its owner. Regions may differ in size, and may be empty. Offsets and sizes count elements.
//
// With no event, a call returns once its local buffers are free or filled. With one it returns at once, and
// they are in use until the event completes. Either way, a put or an accumulate may take effect as late as
// the next flush. An access out of range throws, and touches nothing. Local buffers may be on a GPU.
template <class T>
class Window : public UntypedWindow {
  static_assert(std::is_trivially_copyable_v<T> && !std::is_const_v<T>);

 public:
  // ---- Making one is collective, and throws in all ranks if it fails in one.

  // Zeroed memory, which neighbours map. It goes with the window.
  static Window allocate(const Team& team, std::size_t count, const WindowOptions& options = {}) {
    return Window(UntypedWindow::allocate(team, count, sizeof(T), options));
  }
  // The caller's memory, on the host or on a GPU, which must outlive the window.
  static Window register_memory(const Team& team, std::span<T> memory, const WindowOptions& options = {}) {
    return Window(UntypedWindow::register_memory(team, std::as_writable_bytes(memory), options));
  }
  // No memory at first: each rank attaches and detaches its own at any time. Only the target knows what is in
  // range, so it is the next flush that throws for a put or an accumulate that is not.
  static Window dynamic(const Team& team, const WindowOptions& options = {}) requires(sizeof(T) == 1) {
    return Window(UntypedWindow::dynamic(team, options));
  }
  // Gives the offset at which others reach the memory, which must stay until it is detached.
  std::size_t attach(std::span<T> memory) const requires(sizeof(T) == 1) {
    return UntypedWindow::attach(std::as_writable_bytes(memory));
  }
  void detach(const T* memory) const { UntypedWindow::detach(memory); }

  static Window over(const UntypedWindow& untyped) { return Window(untyped); }
  // The same window, with its bytes taken as elements of another type.
  template <class Other>
  Window<Other> as() const {
    return Window<Other>(*this);
  }

  std::size_t size(Rank owner) const { return size_bytes(owner) / sizeof(T); }
  // A rank's region, if this process reaches it by loads and stores. Its own is always there, and is
  // the memory that it registered: only kernels and CUDA's copies may touch one on a GPU.
  std::optional<std::span<T>> mapped(Rank owner) const {
    if (const std::optional<std::span<std::byte>> bytes = mapped_bytes(owner)) {
      return std::span(reinterpret_cast<T*>(bytes->data()), bytes->size() / sizeof(T));
    }
    return std::nullopt;
  }
  std::span<T> local() const { return *mapped(team().rank()); }

  // ---- Puts and gets. They are not atomic, and not ordered without a fence or a flush.

  void put(const Target& target, Local<const T> source, const PutOptions& options = {}) const {
    UntypedWindow::put(target, kUnit, source.bytes(), options);
  }
  void get(const Target& target, Local<T> destination, Event* event = nullptr) const {
    UntypedWindow::get(target, kUnit, destination.bytes(), event);
  }

  // ---- Updates. Each element's is atomic against all others, and one origin's take effect in order.

  void accumulate(const Target& target, Local<const T> source, Op op,
                  Event* event = nullptr) const requires Accumulable<T> {
    UntypedWindow::accumulate(target, kUnit, source.bytes(), op, event);
  }
  // `previous` gets the elements as they were, and does not overlap `source`, which Op::kNoOp ignores.
  void get_accumulate(const Target& target, Local<const T> source, Local<T> previous, Op op,
                      Event* event = nullptr) const requires Accumulable<T> {
    UntypedWindow::get_accumulate(target, kUnit, source.bytes(), previous.bytes(), op, event);
  }

  // These act on one element, with no layout, and give its previous value.
  T fetch_and_op(const Target& target, T operand, Op op) const requires Accumulable<T> {
    UntypedWindow::fetch_and_op(target, kUnit, &operand, &operand, op, nullptr);
    return operand;
  }
  void fetch_and_op(const Target& target, T operand, Op op, T& previous,
                    Event& event) const requires Accumulable<T> {
    UntypedWindow::fetch_and_op(target, kUnit, &operand, &previous, op, &event);
  }
  // Stores `desired` if the element has the bits of `expected`.
  T compare_and_swap(const Target& target, T expected, T desired) const requires Swappable<T> {
    UntypedWindow::compare_and_swap(target, kUnit, &expected, &desired, &expected, nullptr);
    return expected;
  }
  void compare_and_swap(const Target& target, T expected, T desired, T& previous,
                        Event& event) const requires Swappable<T> {
    UntypedWindow::compare_and_swap(target, kUnit, &expected, &desired, &previous, &event);
  }

 private:
  template <class Other>
  friend class Window;

  static constexpr Unit kUnit{sizeof(T), detail::kNumber<T>};

  explicit Window(const UntypedWindow& untyped) : UntypedWindow(untyped) {}
};

}  // namespace weft
