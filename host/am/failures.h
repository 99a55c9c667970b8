#pragma once

#include <deque>
#include <exception>

#include "host/base/status.h"

namespace weft::am {

// Failures that no call was waiting for, until the program asks.
class Failures {
 public:
  bool empty() const { return kept_.empty(); }

  void add(Status failure) {
    if (kept_.size() < kMostKept) {
      kept_.push_back(std::move(failure));
    } else {
      ++left_out_;
    }
  }

  // The oldest. There is one.
  [[gnu::cold, gnu::noinline]] Status take() {
    Status oldest = std::move(kept_.front());
    kept_.pop_front();
    if (empty() && left_out_ != 0) {
      return error(oldest.code(), oldest.message(), " (and ", std::exchange(left_out_, 0), " more failures)");
    }
    return oldest;
  }

 private:
  static constexpr std::size_t kMostKept = 16;

  std::deque<Status> kept_;
  std::size_t left_out_ = 0;
};

// Inside a catch block: says that `what` threw the current exception.
[[gnu::cold]] inline Status failure_of_exception(std::string_view what) {
  try {
    throw;
  } catch (const std::exception& exception) {
    return error(Code::kRefused, what, " threw: ", exception.what());
  } catch (...) {
    return error(Code::kRefused, what, " threw something that is no std::exception");
  }
}

}  // namespace weft::am
