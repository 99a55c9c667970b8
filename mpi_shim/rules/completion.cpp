#include "mpi_shim/rules/completion.h"

#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/partners.h"
#include "mpi_shim/rules/request_table.h"
#include "mpi_shim/rules/request_waits.h"

namespace weft::mpi {
namespace {

// The MPI_Request_get_status calls only look.
enum class Effect : std::uint8_t { kComplete, kLook };

[[gnu::cold]] Error failure_in_hand(const Operation& operation) {
  Error error = current_error();
  blame(error, operation);
  return error;
}

// Gives the status and the failure of any operation that is done. The handle becomes null if the request
// ends.
[[gnu::noinline]] std::optional<Error> conclude(RequestHandle& request, Operation& operation, Effect effect,
                                                Receipt& status) {
  std::optional<Error> failure;
  status = {};
  try {
    if (operation.activity != nullptr) {
      operation.activity->conclude(status, effect == Effect::kComplete);
    } else {
      operation.describe(status);
    }
    check(operation.outcome());
  } catch (...) {
    failure = failure_in_hand(operation);
  }
  if (effect == Effect::kLook) {
    return failure;
  }
  if (operation.activity != nullptr && operation.activity->is_persistent()) {
    operation.activity->make_idle();
  } else {
    close_request(std::exchange(request, predefined::kRequestNull), operation);
  }
  return failure;
}

// For the calls that conclude one request.
[[gnu::always_inline]] inline void conclude_one(RequestHandle& request, Operation& operation, Effect effect,
                                                Receipt& status) {
  if (effect == Effect::kComplete && operation.has_plainly_succeeded()) [[likely]] {
    status.source = symbol::kAnySource;
    operation.describe(status);
    close_plain_request(process(), std::exchange(request, predefined::kRequestNull), operation);
  } else {
    throw_if_failed(conclude(request, operation, effect, status));
  }
}

// Null for MPI_REQUEST_NULL and for an idle persistent request.
Operation* active_operation(RequestHandle request) {
  if (request.is_null()) {
    process();
    return nullptr;
  }
  Operation& operation = operation_of(request);
  return operation.is_idle() ? nullptr : &operation;
}

// Ends the requests from `first` on for as long as they have plainly succeeded, and gives the next one. The
// loop makes no call, and so keeps all in registers. The last user of a communicator is left to the caller.
template <class Bits>
[[gnu::noinline]] Integer close_successes(const Requests requests, Integer first) {
  Process& running = process();
  const RequestHandle completed = running.completed_request;
  Integer index = first;
  for (; index < requests.size(); ++index) {
    const RequestHandle request{requests.load<Bits>(index)};
    if (request != completed) {
      Operation* operation = running.requests.find(request);
      if (operation == nullptr || operation->request != &operation->receive || !operation->receive.done() ||
          !operation->receive.status().ok()) {
        break;
      }
      int& users = running.communicators[operation->comm].users;
      if (users == 1) [[unlikely]] {
        break;
      }
      --users;
      operation->request = nullptr;
      operation->comm = {};
      running.requests.recycle(request);
    }
    requests.store_null<Bits>(index);
  }
  return index;
}

// Concludes elements of an array, and gives their statuses one after the other. MPI_ERROR is set in every
// status or in none.
class Harvest {
 public:
  Harvest(const Requests& requests, const Statuses& statuses, Effect effect)
      : requests_(requests), statuses_(statuses), effect_(effect) {}

  Integer count() const { return count_; }

  // For the calls that give every element a status. One is pending only if another has failed.
  [[gnu::always_inline]] void take_or_skip(Integer index, RequestHandle request, Operation* operation) {
    if (operation == nullptr) {
      statuses_.set(count_++, kOfInactiveRequest);
    } else if (operation->done()) [[likely]] {
      take(index, request, *operation);
    } else {
      begin_to_set_errors();
      statuses_.set(count_++, {.error = ErrorClass::kPending});
    }
  }

  // For an operation that is done.
  [[gnu::always_inline]] void take(Integer index, RequestHandle request, Operation& operation) {
    if (effect_ == Effect::kLook || sets_errors_ || !operation.has_plainly_succeeded()) [[unlikely]] {
      take_slowly(index, request, operation);
      return;
    }
    if (statuses_.are_wanted()) {
      Receipt status;
      operation.describe(status);
      statuses_.set(count_, status);
    }
    ++count_;
    close_plain_request(process(), request, operation);
    requests_.set_null(index);
  }

  // Takes the elements from `first` on for as long as they have plainly succeeded, and gives the next one.
  // It is take_or_skip() for the common case.
  Integer take_successes(Integer first) {
    if (effect_ == Effect::kLook || sets_errors_ || statuses_.are_wanted()) {
      return first;
    }
    const Integer end = requests_.are_pointers() ? close_successes<std::uintptr_t>(requests_, first)
                                                 : close_successes<std::uint32_t>(requests_, first);
    count_ += end - first;
    return end;
  }

  void throw_first_failure() { throw_if_failed(std::move(first_failure_)); }

 private:
  [[gnu::noinline]] void take_slowly(Integer index, RequestHandle request, Operation& operation) {
    Receipt status;
    const std::optional<Error> failure = conclude(request, operation, effect_, status);
    if (request.is_null()) {
      requests_.set_null(index);
    }
    if (failure) {
      note_failure(index, *failure);
    }
    if (sets_errors_) {
      status.error = failure ? failure->error_class : ErrorClass::kSuccess;
    }
    statuses_.set(count_++, status);
  }

  [[gnu::cold]] void note_failure(Integer index, const Error& error) {
    remember(error, {});
    if (!first_failure_) {
      first_failure_ = {ErrorClass::kInStatus, concat(name_of_element(index), ": ", error.message),
                        error.handler};
      begin_to_set_errors();
    }
  }

  void begin_to_set_errors() {
    for (Integer place = 0; !sets_errors_ && place < count_; ++place) {
      statuses_.set_error(place, ErrorClass::kSuccess);
    }
    sets_errors_ = true;
  }

  const Requests& requests_;
  const Statuses& statuses_;
  Effect effect_;
  bool sets_errors_ = false;
  Integer count_ = 0;
  std::optional<Error> first_failure_;
};

void test_one(RequestHandle& request, Effect effect, Integer& flag, Receipt& status) {
  Operation* operation = active_operation(request);
  if (operation != nullptr && !operation->done()) {
    process().lane().progress_politely();
    operation = active_operation(request);
  }
  flag = operation == nullptr || operation->done() ? 1 : 0;
  if (operation == nullptr) {
    status = kOfInactiveRequest;
  } else if (flag != 0) {
    conclude_one(request, *operation, effect, status);
  } else if (process().lane().saw_departure()) {
    reject_if_in_doubt(*operation);
  }
}

// Concludes the first request that is done.
void take_any(const Requests& requests, Effect effect, Integer& index, Integer& flag, Receipt& status) {
  index = symbol::kUndefined;
  flag = 1;
  for (Integer each = 0; each < requests.size(); ++each) {
    RequestHandle request = requests[each];
    Operation* operation = active_element(request, each);
    if (operation == nullptr) {
      continue;
    }
    flag = operation->done() ? 1 : 0;
    if (flag != 0) {
      index = each;
      std::optional<Error> failure = conclude(request, *operation, effect, status);
      if (request.is_null()) {
        requests.set_null(each);
      }
      throw_if_failed(std::move(failure));
      return;
    }
  }
  if (flag != 0) {
    status = kOfInactiveRequest;
  }
  for (Integer each = 0; process().lane().saw_departure() && each < requests.size(); ++each) {
    if (const Operation* operation = active_element(requests[each], each);
        operation && !find_doubt(*operation).ok()) {
      index = each;
      reject_if_in_doubt(*operation);
    }
  }
}

void take_some(const Requests& requests, Effect effect, Integer& outcount, ArrayOut<Integer> indices,
               const Statuses& statuses) {
  Harvest harvest(requests, statuses, effect);
  outcount = symbol::kUndefined;
  for (Integer index = 0; index < requests.size(); ++index) {
    const RequestHandle request = requests[index];
    if (Operation* operation = active_element(request, index)) {
      if (operation->done()) {
        indices.set(harvest.count(), index);
        harvest.take(index, request, *operation);
      }
      outcount = harvest.count();
    }
  }
  harvest.throw_first_failure();
}

// Concludes nothing unless all are done or one has failed.
void take_all(const Requests& requests, Effect effect, Integer& flag, const Statuses& statuses) {
  bool has_failed = false;
  flag = 1;
  for (Integer index = 0; index < requests.size(); ++index) {
    if (const Operation* operation = active_element(requests[index], index)) {
      if (!operation->done()) {
        flag = 0;
      } else if (!operation->has_plainly_succeeded()) {
        has_failed = has_failed || !operation->outcome().ok();
      }
    }
  }
  if (flag == 0 && !has_failed) {
    return;
  }
  Harvest harvest(requests, statuses, effect);
  for (Integer index = 0; index < requests.size(); ++index) {
    const RequestHandle request = requests[index];
    harvest.take_or_skip(index, request, active_element(request, index));
  }
  harvest.throw_first_failure();
}

}  // namespace

void wait(RequestHandle& request, Receipt& status) {
  Operation* operation = active_operation(request);
  if (operation == nullptr) {
    status = kOfInactiveRequest;
    return;
  }
  if (!operation->done()) {
    wait_for(*operation);
    operation_of(request);  // another thread may have ended it, in error
  }
  conclude_one(request, *operation, Effect::kComplete, status);
}

void waitany(Integer /*count*/, const Requests& requests, Integer& index, Receipt& status) {
  Integer flag = 0;
  wait_for_any(requests, Doubts::kEndTheWait);
  take_any(requests, Effect::kComplete, index, flag, status);
}

// Each request ends as soon as it is done, while the later ones are still on their way.
void waitall(Integer /*count*/, const Requests& requests, const Statuses& statuses) {
  process();
  Harvest harvest(requests, statuses, Effect::kComplete);
  WaitForEach waits(requests);
  for (Integer index = 0; (index = harvest.take_successes(index)) < requests.size(); ++index) {
    const RequestHandle request = requests[index];
    Operation* operation = active_element(request, index);
    if (operation != nullptr && !operation->has_plainly_succeeded()) {
      waits.wait_for_element(index, *operation);
      operation = active_element(request, index);  // another thread may have ended it, in error
    }
    harvest.take_or_skip(index, request, operation);
  }
  harvest.throw_first_failure();
}

void waitsome(Integer /*incount*/, const Requests& requests, Integer& outcount, ArrayOut<Integer> indices,
              const Statuses& statuses) {
  wait_for_any(requests, Doubts::kAreObstacles);
  take_some(requests, Effect::kComplete, outcount, indices, statuses);
}

void test(RequestHandle& request, Integer& flag, Receipt& status) {
  test_one(request, Effect::kComplete, flag, status);
}

void testany(Integer /*count*/, const Requests& requests, Integer& index, Integer& flag, Receipt& status) {
  process().lane().progress_politely();
  take_any(requests, Effect::kComplete, index, flag, status);
}

void testall(Integer /*count*/, const Requests& requests, Integer& flag, const Statuses& statuses) {
  process().lane().progress_politely();
  take_all(requests, Effect::kComplete, flag, statuses);
}

void testsome(Integer /*incount*/, const Requests& requests, Integer& outcount, ArrayOut<Integer> indices,
              const Statuses& statuses) {
  process().lane().progress_politely();
  take_some(requests, Effect::kComplete, outcount, indices, statuses);
}

void request_get_status(RequestHandle request, Integer& flag, Receipt& status) {
  test_one(request, Effect::kLook, flag, status);
}

void request_get_status_any(Integer /*count*/, const Requests& requests, Integer& index, Integer& flag,
                            Receipt& status) {
  process().lane().progress_politely();
  take_any(requests, Effect::kLook, index, flag, status);
}

void request_get_status_all(Integer /*count*/, const Requests& requests, Integer& flag,
                            const Statuses& statuses) {
  process().lane().progress_politely();
  take_all(requests, Effect::kLook, flag, statuses);
}

void request_get_status_some(Integer /*incount*/, const Requests& requests, Integer& outcount,
                             ArrayOut<Integer> indices, const Statuses& statuses) {
  process().lane().progress_politely();
  take_some(requests, Effect::kLook, outcount, indices, statuses);
}

void request_free(RequestHandle& request) {
  const Operation& operation = operation_of(request);
  std::optional<Error> failure;
  if (operation.activity != nullptr) {
    with_blame_on(operation, [&] { failure = operation.activity->let_go(); });
  }
  process().orphans.adopt(std::exchange(request, predefined::kRequestNull));
  throw_if_failed(std::move(failure));
}

void cancel(RequestHandle request) {
  Operation& operation = operation_of(request);
  if (operation.activity != nullptr) {
    if (!operation.is_idle()) {
      with_blame_on(operation, [&] { operation.activity->cancel(); });
    }
  } else if (operation.request == &operation.receive) {
    cancel_transfer(operation.receive);
  } else if (operation.request == &operation.send) {
    cancel_transfer(operation.send);
  }
}

void test_cancelled(const Receipt& status, Integer& flag) {
  flag = status.cancelled ? 1 : 0;
}

}  // namespace weft::mpi
