#include "mpi_shim/rules/generalized.h"

#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {
namespace {

class Generalized final : public Activity {
 public:
  Generalized(GrequestQuery query_fn, GrequestFree free_fn, GrequestCancel cancel_fn, void* state)
      : query_fn_(query_fn), free_fn_(free_fn), cancel_fn_(cancel_fn), state_(state) {}

  Request* pending() override { return unless_done(completion_); }

  void conclude(Receipt& status, bool is_last) override {
    const std::optional<Error> of_query = call("query_fn", query_fn_, status);
    const std::optional<Error> of_free = is_last ? call("free_fn", free_fn_) : std::nullopt;
    throw_if_failed(of_query ? of_query : of_free);
  }

  void cancel() override { throw_if_failed(call("cancel_fn", cancel_fn_, completion_.done())); }

  // Whichever of let_go() and complete() comes second frees the program's state.
  std::optional<Error> let_go() override {
    is_let_go_ = true;
    return completion_.done() ? call("free_fn", free_fn_) : std::nullopt;
  }

  void complete() {
    if (completion_.done()) {
      reject(ErrorClass::kRequest, "request has already been declared complete");
    }
    completion_.complete({});
    if (is_let_go_) {
      throw_if_failed(call("free_fn", free_fn_));
    }
  }

 private:
  // An orphan that is done may be destroyed during the call, so the function and the state are copies.
  template <class Function, class... Arguments>
  std::optional<Error> call(const char* name, Function function, Arguments&&... arguments) const {
    void* const state = state_;
    const CallbackScope unlocked;
    const ErrorClass code = function(state, std::forward<Arguments>(arguments)...);
    if (code == ErrorClass::kSuccess) {
      return std::nullopt;
    }
    return Error{code, concat("the ", name, " of a generalized request has failed")};
  }

  GrequestQuery query_fn_;
  GrequestFree free_fn_;
  GrequestCancel cancel_fn_;
  void* state_;
  AwaitedCall completion_{"MPI_Grequest_complete"};
  bool is_let_go_ = false;
};

}  // namespace

void grequest_start(GrequestQuery query_fn, GrequestFree free_fn, GrequestCancel cancel_fn, void* extra_state,
                    RequestHandle& request) {
  request = open_request(predefined::kCommNull,
                         std::make_unique<Generalized>(query_fn, free_fn, cancel_fn, extra_state));
}

// The program may have freed the request and kept a copy of its handle for this call.
void grequest_complete(RequestHandle request) {
  const Operation* operation = process().requests.find(request);
  if (operation == nullptr) {
    operation = process().orphans.find(request);
  }
  if (operation == nullptr) {
    reject_handle(request, "request");
  }
  auto* generalized = dynamic_cast<Generalized*>(operation->activity.get());
  if (generalized == nullptr) {
    reject(ErrorClass::kRequest, "request did not come from MPI_Grequest_start");
  }
  generalized->complete();
}

}  // namespace weft::mpi
