#include "mpi_shim/rules/completion.h"

#include <algorithm>

#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/process.h"
#include "mpi_shim/rules/receipts.h"

namespace weft::mpi {
namespace {

constexpr Receipt kOfNullRequest{.error = ErrorClass::kSuccess};

Operation& operation_of(RequestHandle request) {
  return process().requests.get(request, "request");
}

inline void describe(const Operation& operation, Receipt& receipt) {
  if (operation.activity != nullptr) [[unlikely]] {
    if (const auto hook = std::exchange(operation.activity->hooks.on_success, {});
        hook && !operation.failed()) {
      hook();
    }
    fill(receipt, {});
  } else if (operation.request == nullptr) [[unlikely]] {
    receipt = kFromProcNull;
  } else if (operation.request != &operation.receive) {
    fill(receipt, {});
  } else if (operation.receive.cancelled()) [[unlikely]] {
    receipt = {.cancelled = true};
  } else {
    fill(receipt, operation.receive.arrival());
  }
}

// The error goes to the handler of the request's communicator, even if the program has freed that.
[[gnu::cold]] Error failure_of(const Operation& operation) {
  Error error = to_error(operation.request->status());
  if (!operation.comm.is_null()) {
    attribute_to(error, operation.comm);
  }
  if (operation.activity != nullptr && operation.activity->hooks.blame) {
    operation.activity->hooks.blame(error);
  }
  return error;
}

inline void finish(const Operation& operation) {
  if (operation.request != nullptr) {
    block_on(*operation.request);
  }
}

bool poll(const Operation& operation) {
  if (!operation.done()) {
    process().lane().progress_politely();
  }
  return operation.done();
}

// Ends a request that is done, for the calls that complete one.
void retire(RequestHandle request, Receipt& status) {
  const Operation& operation = process().requests[request];
  describe(operation, status);
  if (operation.failed()) [[unlikely]] {
    Error error = failure_of(operation);
    process().requests.release(request);
    throw Error(std::move(error));
  }
  process().requests.release(request);
}

// The wait is over when all are done, or one has failed in a way after which the others may never be.
class AllRequests final : public Awaited {
 public:
  explicit AllRequests(std::span<const ListedRequest> requests) : rest_(requests) {}

  bool is_over() {
    while (!rest_.empty() && rest_.front().operation->done()) {
      if (has_broken(*rest_.front().operation)) [[unlikely]] {
        return true;
      }
      rest_ = rest_.subspan(1);
    }
    return rest_.empty();
  }

  std::string describe() const override {
    return concat(rest_.size(), " requests, the first a ", rest_.front().operation->request->describe());
  }

  // A later request matters too: the rank that the first one waits for may in turn be waiting for us.
  Status obstacle() override {
    for (const ListedRequest& each : process().lane().saw_departure() ? rest_ : rest_.first(1)) {
      Operation& operation = *each.operation;
      if (Status obstacle = operation.done() ? Status() : operation.request->obstacle(); !obstacle.ok()) {
        operation.request->abandon(std::move(obstacle));
      }
      if (has_broken(operation)) {
        return operation.request->status();
      }
    }
    return {};
  }

 private:
  static bool has_broken(const Operation& operation) {
    return operation.failed() && operation.request->status().code() != Code::kTruncated;
  }

  std::span<const ListedRequest> rest_;
};

// A caller's array of requests, looked up once.
class RequestList {
 public:
  explicit RequestList(const Requests& requests) : requests_(requests), active_(process().requests.listed) {
    active_.clear();
    for (Integer index = 0; index < requests.size; ++index) {
      if (const RequestHandle handle = requests[index]; !handle.is_null()) {
        ListedRequest& listed = active_.emplace_back();
        listed.index = index;
        listed.handle = handle;
        listed.operation = &look_up(listed);
      }
    }
  }

  bool empty() const { return active_.empty(); }
  bool any_done() const { return std::any_of(active_.begin(), active_.end(), is_done); }
  bool all_done() const { return std::all_of(active_.begin(), active_.end(), is_done); }
  bool any_failed() const {
    return std::any_of(active_.begin(), active_.end(),
                       [](const auto& each) { return each.operation->failed(); });
  }

  void wait_for_any() const {
    if (empty() || any_done()) {
      return;
    }
    std::vector<Request*>& awaited = process().requests.awaited;
    awaited.clear();
    for (const ListedRequest& each : active_) {
      awaited.push_back(each.operation->request);
    }
    process().lane().wait_any(awaited);
  }

  void wait_for_all() const {
    AllRequests awaited(active_);
    static_cast<void>(process().lane().wait_until(awaited, [&] { return awaited.is_over(); }));
  }

  void retire_first(Integer& index, Receipt& status) const {
    const auto first = std::find_if(active_.begin(), active_.end(), is_done);
    index = first != active_.end() ? first->index : symbol::kUndefined;
    if (first != active_.end()) {
      requests_.set(index, predefined::kRequestNull);
      retire(first->handle, status);
    } else if (empty()) {
      status = kOfNullRequest;
    }
  }

  // Requests are still pending here only if another has failed.
  void retire_all(ArrayOut<Receipt> statuses) {
    report_outcomes_ = any_failed();
    auto next = active_.begin();
    for (Integer index = 0; index < requests_.size; ++index) {
      if (next == active_.end() || next->index != index) {
        statuses.set(index, kOfNullRequest);
      } else if (const ListedRequest& each = *next++; is_done(each)) [[likely]] {
        retire_one_of_several(each, statuses, index);
      } else {
        statuses.set(index, {.error = ErrorClass::kPending});
      }
    }
    throw_first_failure();
  }

  void retire_some(Integer& outcount, ArrayOut<Integer> indices, ArrayOut<Receipt> statuses) {
    report_outcomes_ = any_failed();
    outcount = empty() ? symbol::kUndefined : 0;
    for (const ListedRequest& each : active_) {
      if (is_done(each)) {
        indices.set(outcount, each.index);
        retire_one_of_several(each, statuses, outcount);
        ++outcount;
      }
    }
    throw_first_failure();
  }

 private:
  static bool is_done(const ListedRequest& listed) { return listed.operation->done(); }
  static std::string name_of(const ListedRequest& listed) {
    return concat("array_of_requests[", listed.index, "]");
  }

  static Operation& look_up(const ListedRequest& listed) {
    Operation* operation = process().requests.find(listed.handle);
    if (operation == nullptr) [[unlikely]] {
      reject_listed(listed);
    }
    return *operation;
  }

  [[noreturn, gnu::cold]] static void reject_listed(const ListedRequest& listed) {
    reject_handle(listed.handle, name_of(listed));
  }

  void retire_one_of_several(const ListedRequest& listed, ArrayOut<Receipt> statuses, Integer place) {
    const Operation& operation = look_up(listed);  // again, in case the array holds it twice
    Receipt receipt;
    describe(operation, receipt);
    if (report_outcomes_) [[unlikely]] {
      receipt.error = operation.failed() ? note_failure(listed) : ErrorClass::kSuccess;
    }
    statuses.set(place, receipt);
    process().requests.release(listed.handle);
    requests_.set(listed.index, predefined::kRequestNull);
  }

  [[gnu::cold]] ErrorClass note_failure(const ListedRequest& listed) {
    const Error error = failure_of(*listed.operation);
    remember(error, {});
    if (!first_failure_) {
      first_failure_ = {ErrorClass::kInStatus, concat(name_of(listed), ": ", error.message), error.handler};
    }
    return error.error_class;
  }

  void throw_first_failure() const {
    if (first_failure_) [[unlikely]] {
      throw Error(*first_failure_);
    }
  }

  const Requests& requests_;
  std::vector<ListedRequest>& active_;
  bool report_outcomes_ = false;  // MPI_ERROR is set in every status or in none
  std::optional<Error> first_failure_;
};

// The standard forbids both calls that use this on a collective.
Operation& point_to_point_operation(RequestHandle request) {
  Operation& operation = operation_of(request);
  if (operation.activity != nullptr) {
    reject(ErrorClass::kRequest, "request belongs to a collective, which can only be completed");
  }
  return operation;
}

}  // namespace

void wait(RequestHandle& request, Receipt& status) {
  if (request.is_null()) {
    process();
    status = kOfNullRequest;
    return;
  }
  finish(operation_of(request));
  retire(std::exchange(request, predefined::kRequestNull), status);
}

void waitany(Integer /*count*/, const Requests& requests, Integer& index, Receipt& status) {
  const RequestList list(requests);
  list.wait_for_any();
  list.retire_first(index, status);
}

void waitall(Integer /*count*/, const Requests& requests, ArrayOut<Receipt> statuses) {
  RequestList list(requests);
  list.wait_for_all();
  list.retire_all(statuses);
}

void waitsome(Integer /*incount*/, const Requests& requests, Integer& outcount, ArrayOut<Integer> indices,
              ArrayOut<Receipt> statuses) {
  RequestList list(requests);
  list.wait_for_any();
  list.retire_some(outcount, indices, statuses);
}

void test(RequestHandle& request, Integer& flag, Receipt& status) {
  flag = request.is_null() || poll(operation_of(request)) ? 1 : 0;
  if (flag != 0) {
    wait(request, status);
  }
}

void testany(Integer /*count*/, const Requests& requests, Integer& index, Integer& flag, Receipt& status) {
  process().lane().progress_politely();
  const RequestList list(requests);
  flag = list.empty() || list.any_done() ? 1 : 0;
  list.retire_first(index, status);
}

void testall(Integer /*count*/, const Requests& requests, Integer& flag, ArrayOut<Receipt> statuses) {
  process().lane().progress_politely();
  RequestList list(requests);
  flag = list.all_done() ? 1 : 0;
  if (flag != 0 || list.any_failed()) {
    list.retire_all(statuses);
  }
}

void testsome(Integer /*incount*/, const Requests& requests, Integer& outcount, ArrayOut<Integer> indices,
              ArrayOut<Receipt> statuses) {
  process().lane().progress_politely();
  RequestList(requests).retire_some(outcount, indices, statuses);
}

void request_get_status(RequestHandle request, Integer& flag, Receipt& status) {
  if (request.is_null()) {
    flag = 1;
    wait(request, status);
    return;
  }
  const Operation& operation = operation_of(request);
  flag = poll(operation) ? 1 : 0;
  if (flag != 0) {
    describe(operation, status);
  }
  if (operation.failed()) {
    throw failure_of(operation);
  }
}

void request_free(RequestHandle& request) {
  point_to_point_operation(request);
  process().requests.orphan(std::exchange(request, predefined::kRequestNull));
}

// Cancelling a send never succeeds, so it completes as usual. MPI 4.0 deprecated it.
void cancel(RequestHandle request) {
  Operation& operation = point_to_point_operation(request);
  if (operation.request == &operation.receive && !operation.done()) {
    Messenger::cancel(operation.receive);
  }
}

void test_cancelled(const Receipt& status, Integer& flag) {
  flag = status.cancelled ? 1 : 0;
}

}  // namespace weft::mpi
