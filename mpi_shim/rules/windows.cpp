#include "mpi_shim/rules/windows.h"

#include <algorithm>

#include "mpi_shim/rules/buffers.h"
#include "mpi_shim/rules/error_handling.h"
#include "mpi_shim/rules/groups.h"
#include "mpi_shim/rules/kernels.h"
#include "mpi_shim/rules/memory_kinds.h"

namespace weft::mpi {
namespace {

using Flavour = Window::Flavour;

constexpr const char* kNoncontiguousHint = "alloc_shared_noncontig";

// The standard's hints with their defaults. Each is a promise by the program that Weft does not need.
Info default_hints() {
  return {{"no_locks", "false"},
          {"accumulate_ordering", "rar,raw,war,waw"},
          {"accumulate_ops", "same_op_no_op"},
          {"same_size", "false"},
          {"same_disp_unit", "false"}};
}

void take_hints(Window& target, InfoHandle info) {
  take_asserted_kinds(info, target.asserted_kinds);
  for (auto& [key, value] : target.hints) {
    if (key != kNoncontiguousHint) {  // memory cannot move
      value = hint(info, key).value_or(value);
    }
  }
}

std::size_t checked_region_size(Integer size) {
  if (size < 0) {
    reject_value(ErrorClass::kSize, "size", size, "which is negative");
  }
  return static_cast<std::size_t>(size);
}

Buffer checked_region(void* base, Integer size) {
  const std::size_t size_bytes = checked_region_size(size);
  if (base == nullptr && size != 0) {
    reject(ErrorClass::kBase, "base is a null pointer, but size is ", size);
  }
  if (size_bytes > ~reinterpret_cast<std::uintptr_t>(base)) {
    reject_value(ErrorClass::kSize, "size", size, "which is more than lies beyond base");
  }
  return process().instance->classify(base, size_bytes);
}

// What the four ways to make a window have in common.
struct Creation {
  Flavour flavour;
  InfoHandle info;
  Integer size = 0;
  Integer disp_unit = 1;
  void* base = nullptr;     // of the program's own memory
  void* baseptr = nullptr;  // where the address of Weft's goes

  bool allocates() const { return flavour == Flavour::kAllocated || flavour == Flavour::kShared; }
};

void fill_in(rma::WindowOptions& options, const Creation& creation) {
  check_hints(creation.info);
  if (creation.disp_unit <= 0) {
    reject_value(ErrorClass::kDisp, "disp_unit", creation.disp_unit, "which is not positive");
  }
  options.unit_bytes = static_cast<std::size_t>(creation.disp_unit);
  if (creation.allocates()) {
    non_null(creation.baseptr, "baseptr");
    options.size_bytes = checked_region_size(creation.size);
    options.contiguous = hint(creation.info, kNoncontiguousHint) != "true";
  } else {
    options.memory = checked_region(creation.base, creation.size);
  }
}

// A rank with a bad argument still takes part, so that the others fail too and do not wait for it.
std::unique_ptr<rma::Window> create_together(coll::Team& parent, const Creation& creation) {
  rma::WindowOptions options{.kind = creation.flavour, .needs_epochs = true};
  std::optional<Error> own_error;
  try {
    fill_in(options, creation);
  } catch (const Error& refusal) {
    own_error = refusal;
    options.objection = Status(Code::kInvalidArgument, refusal.message);
  }
  // The set-up below would notice neither a revocation nor a rank that is in another collective.
  check(parent.run({.kind = coll::Collective::Kind::kBarrier}));
  const ContextId context = parent.duplicate()->channel().context;
  auto created = rma::Window::create(process().instance->rma(), parent.group(), context, options);
  if (own_error) {
    throw Error(*own_error);
  }
  if (creation.flavour == Flavour::kShared && created.status().code() == Code::kUnsupported) {
    reject(ErrorClass::kRmaShared, created.status().message());
  }
  check(created.status());
  return std::move(*created);
}

WinHandle make_window(CommHandle comm, const Creation& creation) {
  std::unique_ptr<rma::Window> engine = create_together(*intra_communicator(comm).team, creation);
  const WinHandle handle = process().windows.add();
  Window& made = process().windows[handle];
  made.ranks = engine->size();
  made.session = communicator(comm).session;
  made.flavour = creation.flavour;
  made.base = creation.base;
  made.size_bytes = creation.size;
  made.unit_bytes = static_cast<int>(std::min<Integer>(creation.disp_unit, std::numeric_limits<int>::max()));
  if (creation.allocates()) {
    made.base = engine->local().data;
    *static_cast<void**>(creation.baseptr) = made.base;
  }
  made.hints = default_hints();
  take_hints(made, creation.info);
  if (creation.flavour == Flavour::kShared) {
    made.hints.emplace_back(kNoncontiguousHint, hint(creation.info, kNoncontiguousHint).value_or("false"));
  }
  made.engine = std::move(engine);
  return handle;
}

rma::Window& dynamic_engine(WinHandle win) {
  const Window& target = window(win);
  if (target.flavour != Flavour::kDynamic) {
    reject(ErrorClass::kRmaFlavor, "win was not made by MPI_Win_create_dynamic");
  }
  return *target.engine;
}

void check_attachment(const Status& outcome) {
  if (!outcome.ok()) {
    reject(ErrorClass::kRmaAttach, outcome.message());
  }
}

// What of a rank's memory the CPU reaches by loads and stores.
Buffer reachable_memory(const rma::Window& engine, int rank) {
  const Buffer memory = engine.mapped(rank).value_or(Buffer{});
  return memory.on_host() ? memory : Buffer{};
}

// The lowest rank with memory, whether this process can reach it or not, or else 0.
int first_with_memory(const rma::Window& engine) {
  for (int rank = 0; rank < engine.size(); ++rank) {
    if (engine.size_bytes(rank) != 0) {
      return rank;
    }
  }
  return 0;
}

const int& flavour_constant(Flavour flavour, const WindowConstants& constants) {
  switch (flavour) {
    case Flavour::kRegistered:
      return constants.flavour_create;
    case Flavour::kAllocated:
      return constants.flavour_allocate;
    case Flavour::kShared:
      return constants.flavour_shared;
    case Flavour::kDynamic:
      break;
  }
  return constants.flavour_dynamic;
}

std::optional<const void*> predefined_value(const Window& owner, Integer keyval,
                                            const WindowConstants& constants) {
  switch (keyval) {
    case symbol::kWinBase:
      return owner.base;
    case symbol::kWinSize:
      return &owner.size_bytes;
    case symbol::kWinDispUnit:
      return &owner.unit_bytes;
    case symbol::kWinCreateFlavor:
      return &flavour_constant(owner.flavour, constants);
    case symbol::kWinModel:
      return &constants.unified;
    default:
      return std::nullopt;
  }
}

}  // namespace

void win_create(void* base, Integer size, Integer disp_unit, InfoHandle info, CommHandle comm,
                WinHandle& win) {
  win = make_window(comm, {Flavour::kRegistered, info, size, disp_unit, base});
}

void win_allocate(Integer size, Integer disp_unit, InfoHandle info, CommHandle comm, void* baseptr,
                  WinHandle& win) {
  win = make_window(comm, {Flavour::kAllocated, info, size, disp_unit, nullptr, baseptr});
}

void win_allocate_shared(Integer size, Integer disp_unit, InfoHandle info, CommHandle comm, void* baseptr,
                         WinHandle& win) {
  win = make_window(comm, {Flavour::kShared, info, size, disp_unit, nullptr, baseptr});
}

void win_create_dynamic(InfoHandle info, CommHandle comm, WinHandle& win) {
  win = make_window(comm, {Flavour::kDynamic, info});
}

void win_free(WinHandle& win) {
  Window& freed = window(win);
  check(freed.engine->check_no_epoch());
  freed.attributes.clear(win);
  process().instance->finish_streams(freed.engine.get());
  // From here on the window goes, even if another rank has failed.
  const Status of_kernels = freed.kernels != nullptr ? end_kernel_calls(freed) : Status();
  const Status of_engine = freed.engine->free();
  const Status& outcome = of_kernels.ok() ? of_engine : of_kernels;
  const Recipient recipient{freed.errhandler, win};
  process().window_leads.clear();
  freed = {};
  process().windows.recycle(win);
  win = predefined::kWinNull;
  if (!outcome.ok()) {
    Error failure = to_error(outcome);
    failure.handler = recipient;
    throw failure;
  }
}

void win_shared_query(WinHandle win, Integer rank, Integer& size, Integer& disp_unit, void* baseptr) {
  const Window& queried = window(win);
  const rma::Window& engine = *queried.engine;
  if (queried.flavour == Flavour::kDynamic) {
    reject(ErrorClass::kRmaFlavor, "win was made by MPI_Win_create_dynamic");
  }
  const std::optional<int> named = queried.checked_rank(rank, "rank");
  const int owner = named ? *named : first_with_memory(engine);
  const Buffer memory = reachable_memory(engine, owner);
  // An empty part of contiguous memory still has its place.
  const Info::value_type apart(kNoncontiguousHint, "true");
  const bool is_nowhere =
      memory.size == 0 && std::count(queried.hints.begin(), queried.hints.end(), apart) != 0;
  *static_cast<void**>(non_null(baseptr, "baseptr")) = is_nowhere ? nullptr : memory.data;
  size = static_cast<Integer>(memory.size);
  disp_unit = static_cast<Integer>(engine.unit_bytes(owner));
}

void win_attach(WinHandle win, void* base, Integer size) {
  rma::Window& engine = dynamic_engine(win);
  check_attachment(engine.attach(checked_region(base, size)));
}

void win_detach(WinHandle win, const void* base) {
  check_attachment(dynamic_engine(win).detach(base, process().instance->check_may_block()));
}

void win_get_group(WinHandle win, GroupHandle& group) {
  group = make_group(window(win).engine->group(), window(win).session);
}

void win_set_name(WinHandle win, TextIn win_name) {
  window(win).name = win_name.as_name();
}

void win_get_name(WinHandle win, TextOut win_name, Integer& resultlen) {
  resultlen = win_name.assign(win.is_null() ? "MPI_WIN_NULL" : window(win).name);
}

void win_set_info(WinHandle win, InfoHandle info) {
  take_hints(window(win), info);
}

void win_get_info(WinHandle win, InfoHandle& info_used) {
  const Window& asked = window(win);
  Info used = asked.hints;
  add_memory_kinds(used, asked.asserted_kinds);
  info_used = make_info(std::move(used));
}

void win_get_attr(WinHandle win, Integer keyval, const WindowConstants& constants, void* attribute_val,
                  Integer& flag) {
  const Window& owner = window(win);
  if (const std::optional<const void*> value = predefined_value(owner, keyval, constants)) {
    *static_cast<const void**>(non_null(attribute_val, "attribute_val")) = *value;
    flag = 1;
  } else {
    owner.attributes.get(win, keyval, attribute_val, flag);
  }
}

void win_set_attr(WinHandle win, Integer keyval, void* attribute_val) {
  window(win).attributes.set(win, keyval, attribute_val);
}

void win_delete_attr(WinHandle win, Integer keyval) {
  window(win).attributes.erase(win, keyval);
}

void win_get_errhandler(WinHandle win, ErrhandlerHandle& errhandler) {
  errhandler = window(win).errhandler.hand_out();
}

void win_set_errhandler(WinHandle win, ErrhandlerHandle errhandler) {
  Window& target = window(win);
  target.errhandler = ErrorHandler::checked(errhandler, Kind::kWin);
}

void win_call_errhandler(WinHandle win, ErrorClass errorcode) {
  call_errhandler({window(win).errhandler, win}, errorcode, "MPI_Win_call_errhandler");
}

}  // namespace weft::mpi
