#include "mpi_shim/rules/native.h"

#include "mpi_shim/rules/process.h"
#include "runtime/api/window_state.h"
#include "weft/runtime.h"

namespace weft::mpi {
namespace {

Team native_team(const void* runtime, std::unique_ptr<coll::Team> team) {
  const std::shared_ptr<detail::Door>& door = detail::door_of(static_cast<const Runtime*>(runtime)->world());
  if (!door->is_open) {
    reject(ErrorClass::kArg, "runtime has been finalized");
  }
  return detail::TeamAccess::make(door, std::move(team));
}

}  // namespace

void comm_get_native(CommHandle comm, const void* runtime, void* team) {
  non_null(runtime, "runtime");
  auto& result = *static_cast<std::optional<Team>*>(non_null(team, "team"));
  result = native_team(runtime, intra_communicator(comm).team->duplicate());
}

void win_get_native(WinHandle win, const void* runtime, void* window) {
  non_null(runtime, "runtime");
  auto& result = *static_cast<std::optional<UntypedWindow>*>(non_null(window, "window"));
  Window& lent = mpi::window(win);
  const ContextId of_window{static_cast<std::uint64_t>(lent.engine->id())};
  auto team = std::make_unique<coll::Team>(process().instance->world().resources(), lent.engine->group(),
                                           derive(derive(of_window, hash_text("native")), lent.loans++));
  result = detail::WindowAccess::borrow(native_team(runtime, std::move(team)), *lent.engine);
}

}  // namespace weft::mpi
