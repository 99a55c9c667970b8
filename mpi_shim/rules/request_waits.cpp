#include "mpi_shim/rules/request_waits.h"

#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {
namespace {

// Fails the parts of an operation for which waiting can no longer succeed.
void abandon_hopeless_parts(const Operation& operation) {
  while (Request* part = operation.pending()) {
    Status obstacle = part->obstacle();
    if (obstacle.ok()) {
      return;
    }
    part->abandon(std::move(obstacle));
  }
}

// Whether it is done, with a failure after which other requests may never be.
bool has_broken(const Operation& operation) {
  const Code code = operation.done() ? operation.outcome().code() : Code::kOk;
  return code != Code::kOk && code != Code::kTruncated;
}

std::string describe_pending(const Operation& operation) {
  const Request* part = operation.pending();
  return part != nullptr ? part->describe() : "request that is done";
}

void list_pending(const Operation& operation, std::vector<Peer>& peers) {
  if (const Request* part = operation.pending()) {
    part->list_awaited(peers);
  }
}

// Unlike active_element it never throws, as is needed inside a wait. A bad handle counts as inactive.
Operation* find_active(RequestHandle request) {
  Operation* operation = process().requests.find(request);
  return operation != nullptr && !operation->is_idle() ? operation : nullptr;
}

class WaitForOne final : public Awaited {
 public:
  explicit WaitForOne(const Operation& operation) : operation_(operation) {}

  std::string describe() const override { return describe_pending(operation_); }
  void list_awaited(std::vector<Peer>& peers) const override { list_pending(operation_, peers); }
  Status obstacle() override {
    abandon_hopeless_parts(operation_);
    return {};
  }
  bool may_be_over() const override { return operation_.done(); }

 private:
  const Operation& operation_;
};

class WaitForAny final : public Awaited {
 public:
  WaitForAny(const Requests& requests, Doubts doubts) : requests_(requests), doubts_(doubts) {}

  std::string describe() const override {
    const Operation* first = first_active();
    return concat("any of ", requests_.size(), " requests",
                  first != nullptr ? ", the first a " + describe_pending(*first) : "");
  }

  void list_awaited(std::vector<Peer>& peers) const override {
    const Operation* first = first_active();
    if (first != nullptr && find([&](const Operation& other) { return &other != first; }) == nullptr) {
      list_pending(*first, peers);
    }
  }

  Status obstacle() override {
    if (is_in_doubt()) {
      return error(Code::kPeerDied);
    }
    const Operation* hopeful = find([](const Operation& operation) {
      Request* part = operation.pending();
      return part == nullptr || part->obstacle().ok();
    });
    if (const Operation* first = hopeful == nullptr ? first_active() : nullptr) {
      abandon_hopeless_parts(*first);
    }
    return {};
  }

  bool may_be_over() const override {
    return find([](const Operation& operation) { return operation.done(); }) != nullptr ||
           first_active() == nullptr;
  }

 private:
  template <class Predicate>
  const Operation* find(Predicate matches) const {
    for (Integer index = 0; index < requests_.size(); ++index) {
      if (const Operation* operation = find_active(requests_[index]); operation && matches(*operation)) {
        return operation;
      }
    }
    return nullptr;
  }

  const Operation* first_active() const {
    return find([](const Operation& /*operation*/) { return true; });
  }

  bool is_in_doubt() const {
    return doubts_ == Doubts::kEndTheWait &&
           find([](const Operation& operation) { return !find_doubt(operation).ok(); }) != nullptr;
  }

  const Requests& requests_;
  Doubts doubts_;
};

}  // namespace

std::string name_of_element(Integer index) {
  return concat("array_of_requests[", index, "]");
}

void reject_element(RequestHandle request, Integer index) {
  reject_handle(request, name_of_element(index));
}

void reject_if_in_doubt(const Operation& operation) {
  if (const Status doubt = find_doubt(operation); !doubt.ok()) {
    Error error{.error_class = ErrorClass::kProcFailedPending,
                .message = concat(doubt.message(), ", and may have been the sender"),
                .code = doubt.code()};
    blame(error, operation);
    throw Error(std::move(error));
  }
}

void wait_for(Operation& operation) {
  if (operation.request == &operation.receive) {
    // A doubt leaves the request as it is.
    if (!process().lane().wait_until(operation.receive, [&] { return operation.receive.done(); }).ok()) {
      reject_if_in_doubt(operation);
      block_on(operation.receive);
    }
  } else if (operation.request != nullptr) {
    block_on(*operation.request);
  } else if (!operation.done()) {
    WaitForOne awaited(operation);
    check(process().lane().wait_until(awaited, [&] { return operation.done(); }));
  }
}

void wait_for_any(const Requests& requests, Doubts doubts) {
  for (Integer index = 0; index < requests.size(); ++index) {
    if (const Operation* operation = active_element(requests[index], index); operation && operation->done()) {
      return;
    }
  }
  WaitForAny awaited(requests, doubts);
  std::ignore = process().lane().wait_until(awaited, [&] { return awaited.may_be_over(); });
}

void WaitForEach::wait_for_element(Integer index, Operation& operation) {
  index_ = index;
  operation_ = &operation;
  if (!may_be_over()) {
    check(process().lane().wait_until(*this, [&] { return has_given_up_ || operation.done(); }));
  }
  has_given_up_ = has_given_up_ || (!operation.has_plainly_succeeded() && has_broken(operation));
}

std::string WaitForEach::describe() const {
  return concat(requests_.size() - index_, " requests, the first a ", describe_pending(*operation_));
}

void WaitForEach::list_awaited(std::vector<Peer>& peers) const {
  list_pending(*operation_, peers);
}

// The later handles are checked only here, where there is time, so that a bad one cannot hide behind a hang.
Status WaitForEach::obstacle() {
  abandon_hopeless_parts(*operation_);
  if (std::exchange(has_seen_the_rest_, true) && !process().lane().saw_departure()) {
    return {};
  }
  for (Integer index = index_ + 1; index < requests_.size() && !has_given_up_; ++index) {
    const RequestHandle request = requests_[index];
    if (const Operation* later = find_active(request)) {
      abandon_hopeless_parts(*later);
      has_given_up_ = has_broken(*later);
    } else {
      has_given_up_ = !request.is_null() && process().requests.find(request) == nullptr;
    }
  }
  return {};
}

bool WaitForEach::may_be_over() const {
  return has_given_up_ || operation_->done();
}

}  // namespace weft::mpi
