#include "mpi_shim/rules/sessions.h"

#include <strings.h>

#include "mpi_shim/rules/buffered.h"
#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/groups.h"
#include "mpi_shim/rules/lifetime.h"
#include "mpi_shim/rules/memory_kinds.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

constexpr const char* kThreadLevelKey = "thread_level";
constexpr const char* kProcessSets[] = {"mpi://WORLD", "mpi://SELF"};

Integer level_asked_by(InfoHandle info) {
  const std::string name = hint(info, kThreadLevelKey).value_or("MPI_THREAD_MULTIPLE");
  for (const Integer level :
       {symbol::kThreadSingle, symbol::kThreadFunneled, symbol::kThreadSerialized, symbol::kThreadMultiple}) {
    if (to_text(level) == name) {
      return level;
    }
  }
  reject(ErrorClass::kArg, "the hint thread_level is ", quote(name),
         ", which is not a level of thread support");
}

// Programs spell the names in either case.
const std::shared_ptr<const Group>& members_of(const char* pset_name) {
  runtime::Instance& instance = *process().instance;
  if (strcasecmp(non_null(pset_name, "pset_name"), kProcessSets[0]) == 0) {
    return instance.world().group();
  }
  if (strcasecmp(pset_name, kProcessSets[1]) != 0) {
    reject(ErrorClass::kArg, "pset_name is ", quote(pset_name),
           ", but the sets are mpi://WORLD and mpi://SELF");
  }
  return instance.self().group();
}

}  // namespace

void session_init(InfoHandle info, ErrhandlerHandle errhandler, SessionHandle& session) {
  const Session opened{ErrorHandler::checked(errhandler, Kind::kSession), level_asked_by(info)};
  start_for_session(opened.thread_level);
  const PollingEntry entry;
  session = process().sessions.add();
  process().sessions[session] = opened;
  ++process().open_sessions;
}

void session_finalize(SessionHandle& session) {
  session_flush_buffer(session);
  if (process().open_sessions == 1) {
    settle_unless_initialized();
  }
  session_of(session) = {};
  process().sessions.recycle(std::exchange(session, predefined::kSessionNull));
  --process().open_sessions;
}

void session_get_info(SessionHandle session, InfoHandle& info_used) {
  Info used{{kThreadLevelKey, to_text(session_of(session).thread_level)}};
  add_memory_kinds(used);
  info_used = make_info(std::move(used));
}

// No hint can change once a session has begun.
void session_set_info(SessionHandle session, InfoHandle info) {
  session_of(session);
  check_hints(info);
}

void session_get_num_psets(SessionHandle session, InfoHandle info, Integer& npset_names) {
  session_of(session);
  check_hints(info);
  npset_names = std::ssize(kProcessSets);
}

void session_get_nth_pset(SessionHandle session, InfoHandle info, Integer n, Integer& pset_len,
                          char* pset_name) {
  Integer count = 0;
  session_get_num_psets(session, info, count);
  if (n < 0 || n >= count) {
    reject_value(ErrorClass::kArg, "n", n, "but there are ", count, " process sets");
  }
  check_not_negative(pset_len, "pset_len");
  const std::string_view name = kProcessSets[n];
  if (pset_len > 0) {
    TextOut{non_null(pset_name, "pset_name"), static_cast<std::size_t>(pset_len)}.assign(name);
  }
  pset_len = std::ssize(name) + 1;
}

void session_get_pset_info(SessionHandle session, const char* pset_name, InfoHandle& info) {
  session_of(session);
  info = make_info({{"mpi_size", concat(members_of(pset_name)->size())}});
}

void group_from_session_pset(SessionHandle session, const char* pset_name, GroupHandle& newgroup) {
  session_of(session);
  newgroup = make_group(members_of(pset_name), session);
}

void session_get_errhandler(SessionHandle session, ErrhandlerHandle& errhandler) {
  errhandler = session_of(session).errhandler.hand_out();
}

void session_set_errhandler(SessionHandle session, ErrhandlerHandle errhandler) {
  Session& target = session_of(session);
  target.errhandler = ErrorHandler::checked(errhandler, Kind::kSession);
}

void session_call_errhandler(SessionHandle session, ErrorClass errorcode) {
  call_errhandler({session_of(session).errhandler, session}, errorcode, "MPI_Session_call_errhandler");
}

}  // namespace weft::mpi
