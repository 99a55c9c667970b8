#include "mpi_shim/rules/completion.h"

#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/process.h"
#include "mpi_shim/rules/receipts.h"

namespace weft::mpi {
namespace {

constexpr Receipt kOfNullRequest{.error = ErrorClass::kSuccess};

Operation& operation_of(RequestHandle request) {
  return process().operations.get(request, "request");
}

// Null for MPI_REQUEST_NULL.
Operation* operation_at(const Requests& requests, Integer index) {
  const RequestHandle request = requests[index];
  Operation* operation = process().operations.find(request);
  if (operation == nullptr && !request.is_null()) [[unlikely]] {
    reject_handle(request, concat("array_of_requests[", index, "]"));
  }
  return operation;
}

Receipt receipt_of(const Operation& operation) {
  if (operation.request == &operation.receive) {
    return mpi::receipt_of(operation.receive);
  }
  return operation.request == nullptr ? kFromProcNull : Receipt{};
}

// The error goes to the handler of the request's communicator, even if the program has freed that.
[[gnu::cold]] Error failure_of(const Operation& operation) {
  Error error = to_error(operation.request->status());
  error.handler = process().communicators[operation.comm].errhandler;
  return error;
}

void block_on(Operation& operation) {
  if (!operation.done()) {
    static_cast<void>(process().lane().wait(*operation.request));  // the request keeps its status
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
  const Operation& operation = process().operations[request];
  status = receipt_of(operation);
  if (operation.failed()) [[unlikely]] {
    Error error = failure_of(operation);
    process().release(request);
    throw Error(std::move(error));
  }
  process().release(request);
}

// Where an array of requests stands.
struct Survey {
  Integer active = 0;
  Integer done = 0;
  Integer first_done = symbol::kUndefined;
  bool any_failed = false;
};

Survey survey(const Requests& requests) {
  process();
  Survey found;
  for (Integer index = 0; index < requests.size; ++index) {
    const Operation* operation = operation_at(requests, index);
    if (operation == nullptr) {
      continue;
    }
    ++found.active;
    if (operation->done()) {
      found.first_done = found.done == 0 ? index : found.first_done;
      ++found.done;
      found.any_failed = found.any_failed || operation->failed();
    }
  }
  return found;
}

Survey survey_after_progress(const Requests& requests) {
  process().lane().progress_politely();
  return survey(requests);
}

// Waits until a request is done, unless none is active.
Survey survey_after_any(const Requests& requests) {
  if (const Survey found = survey(requests); found.done != 0 || found.active == 0) {
    return found;
  }
  std::vector<Request*>& awaited = process().awaited;
  awaited.clear();
  for (Integer index = 0; index < requests.size; ++index) {
    if (const Operation* operation = operation_at(requests, index)) {
      awaited.push_back(operation->request);
    }
  }
  process().lane().wait_any(awaited);
  return survey(requests);
}

// Ends requests for the calls that complete several. These set MPI_ERROR in every status or in none.
class Batch {
 public:
  Batch(const Requests& requests, const Survey& found) : requests_(requests), any_failed_(found.any_failed) {}

  Receipt retire(Integer index, const Operation& operation) {
    Receipt receipt = receipt_of(operation);
    if (any_failed_) [[unlikely]] {
      receipt.error = operation.failed() ? note_failure(index, operation) : ErrorClass::kSuccess;
    }
    process().release(requests_[index]);
    requests_.set(index, predefined::kRequestNull);
    return receipt;
  }

  void finish() const {
    if (first_failure_) [[unlikely]] {
      throw Error(*first_failure_);
    }
  }

 private:
  ErrorClass note_failure(Integer index, const Operation& operation) {
    const Error error = failure_of(operation);
    remember(error, {});
    if (!first_failure_) {
      first_failure_ = {ErrorClass::kInStatus, concat("array_of_requests[", index, "]: ", error.message),
                        error.handler};
    }
    return error.error_class;
  }

  const Requests& requests_;
  bool any_failed_;
  std::optional<Error> first_failure_;
};

void retire_first(const Requests& requests, const Survey& found, Integer& index, Receipt& status) {
  index = found.first_done;
  if (found.done != 0) {
    const RequestHandle request = requests[index];
    requests.set(index, predefined::kRequestNull);
    retire(request, status);
  } else if (found.active == 0) {
    status = kOfNullRequest;
  }
}

// Requests are still pending here only if another has failed.
void retire_all(const Requests& requests, const Survey& found, ArrayOut<Receipt> statuses) {
  Batch batch(requests, found);
  for (Integer index = 0; index < requests.size; ++index) {
    const Operation* operation = operation_at(requests, index);
    if (operation == nullptr) {
      statuses.set(index, kOfNullRequest);
    } else if (operation->done()) {
      statuses.set(index, batch.retire(index, *operation));
    } else {
      statuses.set(index, {.error = ErrorClass::kPending});
    }
  }
  batch.finish();
}

void retire_some(const Requests& requests, const Survey& found, Integer& outcount, ArrayOut<Integer> indices,
                 ArrayOut<Receipt> statuses) {
  outcount = found.active == 0 ? symbol::kUndefined : 0;
  Batch batch(requests, found);
  for (Integer index = 0; index < requests.size; ++index) {
    const Operation* operation = operation_at(requests, index);
    if (operation != nullptr && operation->done()) {
      indices.set(outcount, index);
      statuses.set(outcount, batch.retire(index, *operation));
      ++outcount;
    }
  }
  batch.finish();
}

// The standard forbids both calls that use this on a collective.
Operation& point_to_point_operation(RequestHandle request) {
  Operation& operation = operation_of(request);
  if (operation.collective != nullptr) {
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
  block_on(operation_of(request));
  retire(std::exchange(request, predefined::kRequestNull), status);
}

void waitany(Integer /*count*/, const Requests& requests, Integer& index, Receipt& status) {
  retire_first(requests, survey_after_any(requests), index, status);
}

void waitall(Integer count, const Requests& requests, ArrayOut<Receipt> statuses) {
  Survey found = survey(requests);  // finds a bad handle before anything blocks
  if (found.done != found.active) {
    for (Integer index = 0; index < count; ++index) {
      Operation* operation = operation_at(requests, index);
      if (operation == nullptr) {
        continue;
      }
      block_on(*operation);
      // After any failure but a truncation, the others may never complete.
      if (operation->failed() && operation->request->status().code() != Code::kTruncated) [[unlikely]] {
        break;
      }
    }
    found = survey(requests);
  }
  retire_all(requests, found, statuses);
}

void waitsome(Integer /*incount*/, const Requests& requests, Integer& outcount, ArrayOut<Integer> indices,
              ArrayOut<Receipt> statuses) {
  retire_some(requests, survey_after_any(requests), outcount, indices, statuses);
}

void test(RequestHandle& request, Integer& flag, Receipt& status) {
  flag = request.is_null() || poll(operation_of(request)) ? 1 : 0;
  if (flag != 0) {
    wait(request, status);
  }
}

void testany(Integer /*count*/, const Requests& requests, Integer& index, Integer& flag, Receipt& status) {
  const Survey found = survey_after_progress(requests);
  flag = found.done != 0 || found.active == 0 ? 1 : 0;
  retire_first(requests, found, index, status);
}

void testall(Integer /*count*/, const Requests& requests, Integer& flag, ArrayOut<Receipt> statuses) {
  const Survey found = survey_after_progress(requests);
  flag = found.done == found.active ? 1 : 0;
  if (flag != 0 || found.any_failed) {
    retire_all(requests, found, statuses);
  }
}

void testsome(Integer /*incount*/, const Requests& requests, Integer& outcount, ArrayOut<Integer> indices,
              ArrayOut<Receipt> statuses) {
  retire_some(requests, survey_after_progress(requests), outcount, indices, statuses);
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
    status = receipt_of(operation);
  }
  if (operation.failed()) {
    throw failure_of(operation);
  }
}

void request_free(RequestHandle& request) {
  point_to_point_operation(request);
  process().orphan(std::exchange(request, predefined::kRequestNull));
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
