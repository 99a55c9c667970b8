#include "mpi_shim/rules/io/files.h"

#include <fcntl.h>
#include <unistd.h>

#include <charconv>
#include <climits>
#include <set>

#include "mpi_shim/rules/agreement.h"
#include "mpi_shim/rules/datatypes.h"
#include "mpi_shim/rules/groups.h"
#include "mpi_shim/rules/io/file.h"
#include "mpi_shim/rules/memory_kinds.h"

namespace weft::mpi::io {
namespace {

constexpr Integer kAggregatorsPerNode = 4;
constexpr Integer kLeastStripeBytes = 64;
constexpr Integer kMostStripeBytes = 1 << 30;

// Programs name the file system for ROMIO's sake.
std::string without_prefix(const char* filename) {
  std::string_view name = non_null(filename, "filename");
  for (const std::string_view prefix : {"ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:", "pvfs2:"}) {
    if (name.starts_with(prefix)) {
      return std::string(name.substr(prefix.size()));
    }
  }
  return std::string(name);
}

void check_amode(const File& file) {
  const auto refuse = [&](const char* complaint) {
    reject(ErrorClass::kAmode, "amode is ", file.amode.spelling, ", which ", complaint);
  };
  const unsigned ways =
      file.amode.modes & (AccessMode::kReadOnly | AccessMode::kWriteOnly | AccessMode::kReadWrite);
  if (file.has(AccessMode::kUnknown)) {
    refuse("has a bit that is no mode of a file");
  }
  if (!std::has_single_bit(ways)) {
    refuse("must have one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR");
  }
  if (file.has(AccessMode::kReadOnly) && file.has(AccessMode::kCreate | AccessMode::kExclusive)) {
    refuse("has MPI_MODE_CREATE or MPI_MODE_EXCL beside MPI_MODE_RDONLY");
  }
  if (file.has(AccessMode::kReadWrite) && file.has(AccessMode::kSequential)) {
    refuse("has MPI_MODE_SEQUENTIAL beside MPI_MODE_RDWR");
  }
}

mode_t permissions_in(InfoHandle info) {
  const std::string text = hint(info, "file_perm").value_or("0666");
  mode_t permissions = 0;
  const char* const end = text.data() + text.size();
  if (text.empty() || std::from_chars(text.data(), end, permissions, 8).ptr != end) {
    reject(ErrorClass::kInfoValue, "the hint file_perm is ", quote(text), ", which is not an octal number");
  }
  return permissions;
}

int access_flag_of(const File& file) {
  if (file.has(AccessMode::kReadOnly)) {
    return O_RDONLY;
  }
  return file.has(AccessMode::kWriteOnly) ? O_WRONLY : O_RDWR;
}

// Rank 0 goes first, and alone creates the file.
void open_own(File& file, const char* filename, InfoHandle info) {
  const bool is_first = file.team->rank() == 0;
  int flags = access_flag_of(file);
  if (is_first && file.has(AccessMode::kCreate)) {
    flags |= O_CREAT | (file.has(AccessMode::kExclusive) ? O_EXCL : 0);
  }
  const mode_t permissions = permissions_in(info);
  const CallbackScope unlocked;
  file.posix.open(without_prefix(filename), flags, permissions);
  file.position = file.has(AccessMode::kAppend) ? file.posix.size() : 0;
  if (is_first && file.has(AccessMode::kDeleteOnClose)) {
    std::array<char, PATH_MAX> directory{};
    const bool is_relative =
        !file.posix.name().starts_with('/') && getcwd(directory.data(), directory.size()) != nullptr;
    file.path_to_delete = concat(directory.data(), is_relative ? "/" : "", file.posix.name());
  }
}

Integer default_aggregators(const Group& group) {
  std::set<std::uint64_t> nodes;
  for (const Peer member : group.members()) {
    nodes.insert(static_cast<std::uint64_t>(process().lane().peers()[member].node));
  }
  return std::min<Integer>(group.size(), kAggregatorsPerNode * std::ssize(nodes));
}

template <class Value>
void check_is_common(File& file, Outcome& outcome, const char* name, Value value) {
  const Value first = spread(*file.team, value);
  outcome.attempt([&] {
    if (value != first) {
      reject(ErrorClass::kNotSame, name, " differs from that of rank 0");
    }
  });
}

void change_size(FileHandle fh, Integer size, void (PosixFile::*change)(Integer) const) {
  File& file = file_of(fh);
  Outcome outcome;
  outcome.attempt([&] {
    check_is_not_sequential(file);
    check_may(file, Direction::kWrite);
    check_not_negative(size, "size");
  });
  check_is_common(file, outcome, "size", size);
  outcome.agree(*file.team);
  if (file.team->rank() == 0) {
    outcome.attempt([&] {
      const CallbackScope unlocked;
      (file.posix.*change)(size);
    });
  }
  outcome.agree(*file.team);
}

void unlink_file(const std::string& name) {
  const CallbackScope unlocked;
  if (unlink(name.c_str()) != 0) {
    reject_errno("delete", name);
  }
}

void close_together(File& file) {
  Outcome outcome;
  outcome.attempt([&] {
    const CallbackScope unlocked;
    // Some failures show only when the data reaches the disk.
    if (file.posix.has_unsynced_writes() && !file.has(AccessMode::kDeleteOnClose)) {
      file.posix.sync();
    }
    file.posix.close();
  });
  file.shared.close();
  if (file.has(AccessMode::kDeleteOnClose)) {
    wait_for_all_ranks(file);
    if (file.team->rank() == 0) {
      outcome.attempt([&] { unlink_file(file.path_to_delete); });
    }
  }
  outcome.agree(*file.team);
}

ErrorHandler& errhandler_of(FileHandle file) {
  return file.is_null() ? process().default_file_errhandler : file_of(file).errhandler;
}

}  // namespace

void wait_for_all_ranks(const File& file) {
  check(file.team->run({.kind = coll::Collective::Kind::kBarrier}));
}

void check_may(const File& file, Direction direction) {
  if (direction == Direction::kWrite && file.has(AccessMode::kReadOnly)) {
    reject(ErrorClass::kReadOnly, quote(file.posix.name()), " was opened with MPI_MODE_RDONLY");
  }
  if (direction == Direction::kRead && file.has(AccessMode::kWriteOnly)) {
    reject(ErrorClass::kAccess, quote(file.posix.name()), " was opened with MPI_MODE_WRONLY");
  }
}

void check_is_not_sequential(const File& file) {
  if (file.has(AccessMode::kSequential)) {
    reject(ErrorClass::kUnsupportedOperation, quote(file.posix.name()),
           " was opened with MPI_MODE_SEQUENTIAL");
  }
}

// A hint that makes no sense is ignored, and MPI_File_get_info shows that.
void take_hints(File& file, InfoHandle info) {
  Buffering& buffering = file.buffering;
  if (const std::optional<std::string> allowed = hint(info, "collective_buffering");
      allowed == "true" || allowed == "false") {
    buffering.is_allowed = allowed == "true";
  }
  const auto number_hint = [&](const char* key) {
    return parse_integer(hint(info, key).value_or("")).value_or(0);
  };
  if (const Integer size = number_hint("cb_buffer_size"); size > 0) {
    buffering.stripe_bytes = std::clamp(size, kLeastStripeBytes, kMostStripeBytes);
  }
  if (const Integer count = number_hint("cb_nodes"); count > 0) {
    buffering.aggregators = std::min<Integer>(count, file.team->size());
  }
}

Recipient recipient_of(FileHandle fh) {
  const FileHandle valid = process().files.find(fh) != nullptr ? fh : predefined::kFileNull;
  return {errhandler_of(valid), valid};
}

void open(CommHandle comm, const char* filename, AccessMode amode, InfoHandle info, FileHandle& fh) {
  fh = predefined::kFileNull;
  const Communicator& parent = intra_communicator(comm);
  // The file's own team would notice neither a revocation nor a rank that is in another collective.
  check(parent.team->run({.kind = coll::Collective::Kind::kBarrier}));
  auto file = std::make_shared<File>();
  file->team = parent.team->duplicate();
  file->session = parent.session;
  file->amode = amode;
  file->errhandler = process().default_file_errhandler;
  file->buffering.aggregators = default_aggregators(*file->team->group());

  Outcome outcome;
  outcome.attempt([&] {
    check_amode(*file);
    take_hints(*file, info);
  });
  check_is_common(*file, outcome, "amode", amode.modes);
  outcome.agree(*file->team);
  for (const bool is_first : {true, false}) {
    if (is_first == (file->team->rank() == 0)) {
      outcome.attempt([&] { open_own(*file, filename, info); });
    }
    outcome.agree(*file->team);
  }
  file->shared.open(*file->team);
  if (file->has(AccessMode::kAppend)) {
    if (file->team->rank() == 0) {
      file->shared.set(file->position);
    }
    file->position = spread(*file->team, file->position);
  }
  fh = process().files.add();
  process().files[fh] = std::move(file);
}

// The handle goes even after a failure, as the descriptor has.
void close(FileHandle& fh) {
  File& file = file_of(fh);
  const Recipient recipient = recipient_of(fh);
  std::optional<Error> failure;
  try {
    close_together(file);
  } catch (...) {
    failure = current_error();
    failure->handler = recipient;
  }
  drop_copy(file.etype);
  drop_copy(file.filetype);
  process().files[fh].reset();
  process().files.recycle(std::exchange(fh, predefined::kFileNull));
  throw_if_failed(std::move(failure));
}

void remove(const char* filename, InfoHandle info) {
  check_hints(info);
  unlink_file(without_prefix(filename));
}

void sync(FileHandle fh) {
  File& file = file_of(fh);
  Outcome outcome;
  if (!file.has(AccessMode::kReadOnly)) {
    outcome.attempt([&] {
      const CallbackScope unlocked;
      file.posix.sync();
    });
  }
  outcome.agree(*file.team);
}

void set_size(FileHandle fh, Integer size) {
  change_size(fh, size, &PosixFile::resize);
}

void preallocate(FileHandle fh, Integer size) {
  change_size(fh, size, &PosixFile::allocate);
}

void get_size(FileHandle fh, Integer& size) {
  size = file_of(fh).posix.size();
}

void get_group(FileHandle fh, GroupHandle& group) {
  const File& file = file_of(fh);
  group = make_group(file.team->group(), file.session);
}

void get_amode(FileHandle fh, AccessMode& amode) {
  amode = file_of(fh).amode;
}

void set_info(FileHandle fh, InfoHandle info) {
  take_hints(file_of(fh), info);
}

void get_info(FileHandle fh, InfoHandle& info_used) {
  constexpr std::size_t kMostCharacters = 255;  // which every ABI's values hold
  const File& file = file_of(fh);
  Info used{{"filename", file.posix.name().substr(0, kMostCharacters)},
            {"collective_buffering", file.buffering.is_allowed ? "true" : "false"},
            {"cb_buffer_size", concat(file.buffering.stripe_bytes)},
            {"cb_nodes", concat(file.buffering.aggregators)}};
  add_memory_kinds(used);
  info_used = make_info(std::move(used));
}

void set_atomicity(FileHandle fh, Integer flag) {
  File& file = file_of(fh);
  Outcome outcome;
  check_is_common(file, outcome, "flag", flag != 0);
  outcome.agree(*file.team);
  file.is_atomic = flag != 0;
}

void get_atomicity(FileHandle fh, Integer& flag) {
  flag = file_of(fh).is_atomic ? 1 : 0;
}

void get_errhandler(FileHandle file, ErrhandlerHandle& errhandler) {
  errhandler = errhandler_of(file).hand_out();
}

void set_errhandler(FileHandle file, ErrhandlerHandle errhandler) {
  ErrorHandler& target = errhandler_of(file);
  target = ErrorHandler::checked(errhandler, Kind::kFile);
}

void call_errhandler(FileHandle fh, ErrorClass errorcode) {
  mpi::call_errhandler({errhandler_of(fh), fh}, errorcode, "MPI_File_call_errhandler");
}

}  // namespace weft::mpi::io
