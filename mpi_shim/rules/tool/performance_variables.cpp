// Each protocol has two variables, its operations and its bytes, summed over all peers.

#include <cctype>

#include "host/base/function_ref.h"
#include "mpi_shim/rules/tool/state.h"
#include "mpi_shim/rules/tool/tool.h"

namespace weft::mpi::tool {
namespace {

constexpr Integer kVariableCount = 2 * kProtocolCount;

bool counts_bytes(Integer variable) {
  return variable % 2 != 0;
}

const char* protocol_of(Integer variable) {
  return weft::name_of(static_cast<Protocol>(variable / 2));
}

// Such as "weft_tagged_eager_bytes".
std::string variable_name(Integer variable) {
  std::string name =
      concat("weft_", protocol_of(variable), counts_bytes(variable) ? "_bytes" : "_operations");
  for (char& character : name) {
    character =
        character == ' ' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
  }
  return name;
}

Integer class_of(Integer variable) {
  return counts_bytes(variable) ? symbol::kTPvarClassAggregate : symbol::kTPvarClassCounter;
}

std::uint64_t total_of(const Call& call, const Stopwatch& watch) {
  const Tally tally = call.totals()[static_cast<std::size_t>(watch.variable / 2)];
  return counts_bytes(watch.variable) ? tally.bytes : tally.operations;
}

std::uint64_t value_of(const Call& call, const Stopwatch& watch) {
  return watch.counted + (watch.started_from ? total_of(call, watch) - *watch.started_from : 0);
}

void set_value(const Call& call, Stopwatch& watch, std::uint64_t value) {
  watch.counted = value;
  if (watch.started_from) {
    watch.started_from = total_of(call, watch);
  }
}

void check_session(const Call& call, Integer session) {
  if (!call->sessions.contains(session)) {
    reject(ErrorClass::kTInvalidSession, "session was freed or is not a session of performance variables");
  }
}

Stopwatch& stopwatch_of(const Call& call, Integer session, Integer handle) {
  check_session(call, session);
  const auto found = call->stopwatches.find(handle);
  if (found == call->stopwatches.end() || found->second.session != session) {
    reject(ErrorClass::kTInvalidHandle, "handle is not one performance variable of this session");
  }
  return found->second;
}

// `handle` may stand for all of the session's.
void for_each_stopwatch(Integer session, Integer handle, FunctionRef<void(const Call&, Stopwatch&)> visit) {
  const Call call;
  if (handle != kAllHandles) {
    visit(call, stopwatch_of(call, session, handle));
    return;
  }
  check_session(call, session);
  for (auto& [each, watch] : call->stopwatches) {
    if (watch.session == session) {
      visit(call, watch);
    }
  }
}

}  // namespace

void pvar_get_num(Integer& num_pvar) {
  const Call call;
  num_pvar = kVariableCount;
}

void pvar_get_index(const char* name, Integer var_class, Integer& pvar_index) {
  const Call call;
  for (Integer variable = 0; variable < kVariableCount; ++variable) {
    if (variable_name(variable) == non_null(name, "name") && class_of(variable) == var_class) {
      pvar_index = variable;
      return;
    }
  }
  reject(ErrorClass::kTInvalidName, quote(name), " is not a performance variable of that class");
}

void pvar_get_info(Integer pvar_index, char* name, int* name_len, Integer& verbosity, Integer& var_class,
                   DatatypeHandle& datatype, Integer& enumtype, char* desc, int* desc_len, Integer& bind,
                   Integer& readonly, Integer& continuous, Integer& atomic) {
  const Call call;
  check_index(pvar_index, kVariableCount);
  give_text(variable_name(pvar_index), name, name_len);
  give_text(concat(counts_bytes(pvar_index) ? "The bytes" : "The operations", " of the counter '",
                   protocol_of(pvar_index), "', for all peers."),
            desc, desc_len);
  verbosity = symbol::kTVerbosityTunerBasic;
  var_class = class_of(pvar_index);
  datatype = predefined::kUnsignedLongLong;
  bind = symbol::kTBindNoObject;
  enumtype = readonly = continuous = 0;
  atomic = 1;
}

void pvar_session_create(Integer& session) {
  const Call call;
  session = call->new_handle();
  call->sessions.insert(session);
}

void pvar_session_free(Integer& session) {
  const Call call;
  check_session(call, session);
  std::erase_if(call->stopwatches, [&](const auto& entry) { return entry.second.session == session; });
  call->sessions.erase(std::exchange(session, 0));
}

void pvar_handle_alloc(Integer session, Integer pvar_index, void* /*obj_handle*/, Integer& handle,
                       Integer& count) {
  const Call call;
  check_session(call, session);
  check_index(pvar_index, kVariableCount);
  handle = call->new_handle();
  call->stopwatches[handle] = {session, pvar_index};
  count = 1;
}

void pvar_handle_free(Integer session, Integer& handle) {
  const Call call;
  stopwatch_of(call, session, handle);
  call->stopwatches.erase(std::exchange(handle, 0));
}

void pvar_start(Integer session, Integer handle) {
  for_each_stopwatch(session, handle, [](const Call& call, Stopwatch& watch) {
    call->counts = true;
    call.apply();
    watch.started_from = watch.started_from.value_or(total_of(call, watch));
  });
}

void pvar_stop(Integer session, Integer handle) {
  for_each_stopwatch(session, handle, [](const Call& call, Stopwatch& watch) {
    watch.counted = value_of(call, watch);
    watch.started_from.reset();
  });
}

void pvar_reset(Integer session, Integer handle) {
  for_each_stopwatch(session, handle, [](const Call& call, Stopwatch& watch) { set_value(call, watch, 0); });
}

void pvar_read(Integer session, Integer handle, void* buf) {
  const Call call;
  const Stopwatch& watch = stopwatch_of(call, session, handle);
  *static_cast<unsigned long long*>(non_null(buf, "buf")) = value_of(call, watch);
}

// The caller's hold on the lane keeps the counters still in between.
void pvar_readreset(Integer session, Integer handle, void* buf) {
  pvar_read(session, handle, buf);
  pvar_reset(session, handle);
}

void pvar_write(Integer session, Integer handle, const void* buf) {
  const Call call;
  Stopwatch& watch = stopwatch_of(call, session, handle);
  set_value(call, watch, *static_cast<const unsigned long long*>(non_null(buf, "buf")));
}

}  // namespace weft::mpi::tool
