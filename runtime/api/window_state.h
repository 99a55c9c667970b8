#pragma once

#include <memory>

#include "host/rma/window.h"
#include "runtime/api/call.h"
#include "runtime/kernels/support.h"
#include "weft/window.h"

namespace weft::detail {

class WindowState {
 public:
  WindowState(const Team& team, std::unique_ptr<rma::Window> engine)
      : team_(team), owned_(std::move(engine)), engine_(*owned_) {}
  // For a window of MPI's, which only MPI frees.
  WindowState(const Team& team, rma::Window& borrowed)
      : team_(team), engine_(borrowed), lender_(borrowed.watch()) {}
  WindowState(const WindowState&) = delete;
  WindowState& operator=(const WindowState&) = delete;
  ~WindowState() {
    const LaneGuard guard(door_of(team_)->instance->lane());
    if (owned_ != nullptr) {
      door_of(team_)->instance->kernels().drop_window(*owned_);
    }
    owned_.reset();
  }

  const Team& team() const { return team_; }
  bool is_borrowed() const { return lender_.has_value(); }
  // Under the lane's lock.
  rma::Window& engine(const char* call) const {
    if (is_freed_ || (lender_ && lender_->expired())) [[unlikely]] {
      throw_error(call, error(Code::kMisuse, "the window has been freed"));
    }
    return engine_;
  }
  // Inside a WindowCall. The engine stays until the calls of other threads have returned too.
  void end() { is_freed_ = true; }

 private:
  friend class WindowCall;

  Team team_;
  std::unique_ptr<rma::Window> owned_;
  rma::Window& engine_;
  std::optional<std::weak_ptr<rma::Window*>> lender_;
  int calls_ = 0;
  bool is_freed_ = false;
};

struct WindowAccess {
  static WindowState& state(const UntypedWindow& window) { return *window.state_; }
  static const std::shared_ptr<WindowState>& share(const UntypedWindow& window) { return window.state_; }
  static UntypedWindow make(const Team& team, std::unique_ptr<rma::Window> engine) {
    return UntypedWindow(std::make_shared<WindowState>(team, std::move(engine)));
  }
  static UntypedWindow borrow(const Team& team, rma::Window& engine) {
    return UntypedWindow(std::make_shared<WindowState>(team, engine));
  }
};

inline rma::Window& engine_of(const UntypedWindow& window, const char* call = "Window") {
  return WindowAccess::state(window).engine(call);
}

// A call on a window that has not been freed.
class WindowCall : public Call {
 public:
  WindowCall(const UntypedWindow& window, const char* name, Kind kind = Kind::kOrdinary)
      : Call(door_of(WindowAccess::state(window).team()), name, kind),
        state_(WindowAccess::state(window)),
        engine_(state_.engine(name)) {
    ++state_.calls_;
  }
  WindowCall(const WindowCall&) = delete;
  WindowCall& operator=(const WindowCall&) = delete;
  ~WindowCall() {
    if (--state_.calls_ == 0 && state_.is_freed_) [[unlikely]] {
      state_.owned_.reset();
    }
  }

  rma::Window& engine() const { return engine_; }
  bool is_borrowed() const { return state_.is_borrowed(); }
  // For a call that may wait.
  rma::Window& engine_to_block() const {
    check_may_block();
    return engine_;
  }

 private:
  WindowState& state_;
  rma::Window& engine_;
};

}  // namespace weft::detail
