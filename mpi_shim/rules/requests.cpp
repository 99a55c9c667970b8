#include "mpi_shim/rules/requests.h"

#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {
namespace {

class HandedOut final : public Activity {
 public:
  HandedOut(std::unique_ptr<Request> work, Blame blame) : blame_(std::move(blame)), work_(std::move(work)) {}

  Request* pending() override { return work_ != nullptr ? unless_done(*work_) : nullptr; }
  Status outcome() const override { return work_ != nullptr ? work_->status() : Status(); }

  void blame(Error& error) const override {
    if (blame_) {
      blame_(error);
    }
  }

  void cancel() override { refuse(); }
  std::optional<Error> let_go() override { refuse(); }

 private:
  [[noreturn]] static void refuse() {
    reject(ErrorClass::kRequest, "request belongs to a collective or a window, and can only be completed");
  }

  Blame blame_;
  std::unique_ptr<Request> work_;
};

}  // namespace

RequestHandle hand_out(CommHandle comm, std::unique_ptr<Request> work, Blame blame) {
  return open_request(comm, std::make_unique<HandedOut>(std::move(work), std::move(blame)));
}

}  // namespace weft::mpi
