#include "mpi_shim/rules/tool/state.h"

#include "mpi_shim/rules/lifetime.h"
#include "mpi_shim/rules/tool/tool.h"

namespace weft::mpi::tool {
namespace {

struct Shared {
  std::mutex mutex;
  State state;
};

Shared& shared() {
  static auto* const all = new Shared;  // outlives exit handlers
  return *all;
}

}  // namespace

Call::Call(Needs needs) : lock_(shared().mutex), state_(shared().state) {
  if (needs == Needs::kInitialized && state_.users == 0) {
    reject(ErrorClass::kTNotInitialized, "called before MPI_T_init_thread");
  }
}

void Call::apply() const {
  if (state_.instance == nullptr) {
    return;
  }
  if (state_.counts) {
    state_.instance->lane().observer().turn_on();
  }
  if (state_.thread_level == symbol::kThreadMultiple) {
    state_.instance->allow_threads();
  }
}

Recorder::Tallies Call::totals() const {
  const Recorder* recorder =
      state_.instance != nullptr ? state_.instance->lane().observer().recorder() : nullptr;
  if (recorder == nullptr) {
    return state_.last_totals;
  }
  Recorder::Tallies sums{};
  for (const Recorder::Tallies& of_peer : recorder->tallies()) {
    for (std::size_t protocol = 0; protocol < sums.size(); ++protocol) {
      sums[protocol].operations += of_peer[protocol].operations;
      sums[protocol].bytes += of_peer[protocol].bytes;
    }
  }
  return sums;
}

void watch(runtime::Instance& instance) {
  const Call call(Call::Needs::kNothing);
  call->instance = &instance;
  call->settings = instance.settings();
  call.apply();
}

void stop_watching() {
  const Call call(Call::Needs::kNothing);
  call->last_totals = call.totals();
  call->instance = nullptr;
}

void give_text(std::string_view text, char* buffer, int* length) {
  if (length == nullptr) {
    return;
  }
  const bool fills = buffer != nullptr && *length > 0;
  const Integer given =
      fills ? TextOut{buffer, static_cast<std::size_t>(*length)}.assign(text) : std::ssize(text);
  *length = static_cast<int>(given + 1);
}

void check_index(Integer index, Integer count) {
  if (index < 0 || index >= count) {
    reject_value(ErrorClass::kTInvalidIndex, "the index", index, "but there are ", count);
  }
}

void init_thread(Integer required, Integer& provided) {
  const Call call(Call::Needs::kNothing);
  checked_thread_level(required);
  if (call->users++ == 0) {
    call->thread_level = required;
    call.apply();
  }
  provided = call->thread_level;
}

void finalize() {
  const Call call;
  if (--call->users == 0) {
    call->control_handles.clear();
    call->sessions.clear();
    call->stopwatches.clear();
  }
}

}  // namespace weft::mpi::tool
