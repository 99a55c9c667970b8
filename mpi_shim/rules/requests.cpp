#include "mpi_shim/rules/requests.h"

#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {
namespace {

class HandedOut final : public Activity {
 public:
  HandedOut(std::unique_ptr<Request> work, RequestHooks hooks)
      : hooks_(std::move(hooks)), work_(std::move(work)) {}

  Request* pending() override { return work_ != nullptr ? unless_done(*work_) : nullptr; }
  Status outcome() const override { return work_ != nullptr ? work_->status() : Status(); }

  void conclude(Receipt& /*status*/, bool /*is_last*/) override {
    if (!std::exchange(has_concluded_, true) && hooks_.on_success && outcome().ok()) {
      hooks_.on_success();
    }
  }
  void blame(Error& error) const override {
    if (hooks_.blame) {
      hooks_.blame(error);
    }
  }

  void cancel() override { refuse(); }
  std::optional<Error> let_go() override { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    reject(ErrorClass::kRequest, "request belongs to a collective or a window, and can only be completed");
  }

  RequestHooks hooks_;  // may own what `work_` uses
  std::unique_ptr<Request> work_;
  bool has_concluded_ = false;
};

}  // namespace

RequestHandle hand_out(CommHandle comm, std::unique_ptr<Request> work, RequestHooks hooks) {
  return open_request(comm, std::make_unique<HandedOut>(std::move(work), std::move(hooks)));
}

}  // namespace weft::mpi
