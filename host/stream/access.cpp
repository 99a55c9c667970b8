#include "host/rma/access.h"

#include "host/stream/work.h"

namespace weft::stream {
namespace {

Status window_has_gone() {
  return error(Code::kMisuse, "the window has been freed");
}

class Access final : public Work {
 public:
  Access(rma::Window& window, rma::Action action, const View& local, const rma::Place& target,
         const rma::Notice& notice)
      : window_(window.watch()),
        action_(action),
        local_(local),
        target_(target),
        notice_(notice),
        local_layout_(retain_layout(local)),
        target_layout_(target.layout == nullptr ? nullptr : target.layout->shared_from_this()) {}

  std::string describe() const override { return rma::describe(action_, target_.rank); }
  std::vector<View*> views() override { return {&local_}; }
  const View* source() const override { return action_ == rma::Action::kPut ? &local_ : nullptr; }
  bool uses(const rma::Window& window) const override { return &window == find_window(); }

  void start() override {
    done_.rearm();
    flush_.reset();
    rma::Window* window = find_window();
    Status refusal;
    if (window == nullptr) {
      refusal = window_has_gone();
    } else if (action_ == rma::Action::kGet) {
      refusal = window->get(local_, target_, &done_);
    } else if (auto started = window->put_and_flush(local_, target_, done_, notice_); started.ok()) {
      flush_ = *started;
    } else {
      refusal = started.status();
    }
    if (!refusal.ok()) {
      done_.complete(std::move(refusal));
    }
  }

  std::optional<Status> poll() override {
    if (!done_.done()) {
      return std::nullopt;
    }
    if (!done_.status().ok() || !flush_) {
      return named(done_.status());
    }
    rma::Window* window = find_window();
    const std::optional<Status> flushed =
        window == nullptr ? window_has_gone() : window->test_flush(target_.rank, *flush_);
    return flushed ? std::optional(named(*flushed)) : std::nullopt;
  }

 private:
  rma::Window* find_window() const {
    const std::shared_ptr<rma::Window*> window = window_.lock();
    return window == nullptr ? nullptr : *window;
  }

  // Most of the window's own failures have the name already.
  Status named(const Status& outcome) const {
    return outcome.ok() || outcome.message().starts_with(describe()) ? outcome : outcome.within(describe());
  }

  std::weak_ptr<rma::Window*> window_;
  rma::Action action_;
  View local_;
  rma::Place target_;
  rma::Notice notice_;
  LayoutPtr local_layout_;
  LayoutPtr target_layout_;
  Completion done_;
  std::optional<rma::Window::OwnFlush> flush_;
};

}  // namespace

std::unique_ptr<Work> make_put(rma::Window& window, const View& source, const rma::Place& target,
                               const rma::Notice& notice) {
  return std::make_unique<Access>(window, rma::Action::kPut, source, target, notice);
}

std::unique_ptr<Work> make_get(rma::Window& window, const View& destination, const rma::Place& target) {
  return std::make_unique<Access>(window, rma::Action::kGet, destination, target, rma::Notice());
}

}  // namespace weft::stream
