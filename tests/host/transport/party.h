#pragma once

#include "host/rma/making.h"
#include "host/rma/service.h"
#include "host/rma/window.h"
#include "tests/host/transport/suite.h"

namespace weft::test {

// A rank with a one-sided service, which it ends in the order that a runtime does.
class Party {
 public:
  explicit Party(Member& member)
      : member_(member), service_(std::in_place, member.messenger(), member.neighbourhood()) {}
  Party(const Party&) = delete;
  Party& operator=(const Party&) = delete;
  ~Party() {
    if (service_) {
      service_->close();
      EXPECT_TRUE(succeeds(leave_job(member_.messenger(), member_.job())));
      die();
    }
  }

  rma::Service& service() { return *service_; }
  std::unique_ptr<rma::Window> make(const rma::WindowOptions& options) {
    Result<std::unique_ptr<rma::Window>> made =
        rma::Window::create(*service_, member_.job().group, next_context(), options);
    EXPECT_TRUE(succeeds(made.status()));
    return std::move(*made);
  }
  // For a rank that will die, and so runs no destructor of a window.
  rma::Core& make_bare(const rma::WindowOptions& options) {
    return **rma::make_core(*service_, member_.job().group, next_context(), options);
  }
  void die() {
    member_.lane().stop_service_thread();
    service_.reset();
    member_.die();
  }

 private:
  ContextId next_context() { return derive(member_.world().context, ++windows_made_); }

  Member& member_;
  std::optional<rma::Service> service_;
  std::uint64_t windows_made_ = 0;
};

}  // namespace weft::test
