// The two roots are introduced through a port or a socket. They then meet as the leaders of any
// inter-communicator do.

#include "mpi_shim/rules/ports.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>

#include "coll/meeting.h"
#include "host/base/record.h"
#include "host/rma/waiting.h"
#include "host/watch/names.h"
#include "mpi_shim/rules/agreement.h"
#include "mpi_shim/rules/collectives.h"
#include "mpi_shim/rules/comm_constructors.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

constexpr Integer kDefaultTimeoutSeconds = 60;
constexpr Integer kLongestTimeoutSeconds = 1'000'000'000;

watch::Watch& own_watch() {
  return process().instance->watch();
}

void check_is_open(const std::string& port_name) {
  if (!own_watch().sentinel()->is_open(port_name)) {
    reject(ErrorClass::kPort, "port_name is ", quote(port_name), ", which is not open in this process");
  }
}

watch::Acquaintance await_knock(const std::string& port_name) {
  check_is_open(port_name);
  Result<watch::Acquaintance> other = watch::accept_at(own_watch(), port_name, [] { return Status(); });
  if (!other.ok()) {
    reject(ErrorClass::kPort, other.status().message());
  }
  return *other;
}

Integer timeout_seconds(InfoHandle info) {
  const std::string text = hint(info, "timeout").value_or(concat(kDefaultTimeoutSeconds));
  const Integer seconds = parse_integer(text).value_or(-1);
  if (seconds < 0 || seconds > kLongestTimeoutSeconds) {
    reject(ErrorClass::kInfoValue, "the hint timeout is ", quote(text), ", which is not a number of seconds");
  }
  return seconds;
}

// The message leaves out most of the name, which holds a secret.
watch::Acquaintance knock_at(std::string_view port_name, InfoHandle info) {
  constexpr std::size_t kShownBytes = 24;
  const Integer seconds = timeout_seconds(info);
  Result<watch::Acquaintance> other = watch::knock_at(own_watch(), port_name, std::chrono::seconds(seconds));
  if (!other.ok()) {
    const bool is_late = other.status().code() == Code::kAborted;
    reject(ErrorClass::kPort, "cannot connect to ", quote(port_name.substr(0, kShownBytes)),
           port_name.size() > kShownBytes ? "...: " : ": ", other.status().message(),
           is_late ? concat(" within ", seconds, " s; the hint timeout sets that") : "");
  }
  return *other;
}

void move_whole(int socket, short events, std::span<std::byte> bytes) {
  pollfd ready{.fd = socket, .events = events};
  while (!bytes.empty()) {
    rma::await(process().lane(), "the other end of a socket", [&] { return poll(&ready, 1, 0) != 0; });
    const ssize_t count = events == POLLIN
                              ? ::recv(socket, bytes.data(), bytes.size(), MSG_DONTWAIT)
                              : ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count == 0) {
      reject(ErrorClass::kOther, "the other end has closed the socket");
    }
    if (count < 0 && errno != EINTR && errno != EAGAIN) {
      reject(ErrorClass::kArg, errno_error(concat("fd is ", socket)).message());
    }
    bytes = bytes.subspan(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
}

// It reads nothing beyond the other's text, since the socket is the program's again afterwards.
std::string swap_over(int socket, const std::string& ours) {
  constexpr std::uint64_t kMark = hash_text("MPI_Comm_join");
  std::string sent = RecordWriter().put(kMark).put(std::uint64_t{ours.size()}).bytes() + ours;
  move_whole(socket, POLLOUT, std::as_writable_bytes(std::span(sent)));
  std::array<std::uint64_t, 2> front{};
  move_whole(socket, POLLIN, std::as_writable_bytes(std::span(front)));
  if (front[0] != kMark || front[1] > watch::kMostBodyBytes) {
    reject(ErrorClass::kOther, "the other end of the socket is not another process in MPI_Comm_join");
  }
  std::string theirs(front[1], '\0');
  move_whole(socket, POLLIN, std::as_writable_bytes(std::span(theirs)));
  return theirs;
}

watch::Acquaintance introduce_over(Integer fd) {
  check_not_negative(fd, "fd");
  Result<watch::Acquaintance> other = watch::meet_through(
      own_watch(), [&](const std::string& ours) { return Result(swap_over(static_cast<int>(fd), ours)); });
  check(other.status());
  return *other;
}

watch::Names name_service(const char* service_name, InfoHandle info) {
  check_hints(info);
  if (*non_null(service_name, "service_name") == '\0') {
    reject(ErrorClass::kArg, "service_name is empty");
  }
  return {own_watch(), name_keeper(), process().instance->settings().names_folder};
}

void check_service(const Status& outcome, ErrorClass error_class, const char* service_name) {
  if (!outcome.ok()) {
    reject(error_class, "the service ", quote(service_name), ": ", outcome.message());
  }
}

}  // namespace

CommHandle meet_other_group(CommHandle comm, Integer root,
                            FunctionRef<watch::Acquaintance()> find_other_root) {
  const Communicator& local = intra_communicator(comm);
  if (root < 0 || root >= local.team->size()) {
    reject_value(ErrorClass::kRoot, "root", root, "but comm has ranks 0 to ", local.team->size() - 1);
  }
  check(local.channel().team_failure());
  watch::Acquaintance other;
  Outcome outcome;
  if (local.team->rank() == root) {
    outcome.attempt([&] {
      other = find_other_root();
      if (other.peer == PeerTable::self()) {
        reject(ErrorClass::kPort, "a process cannot connect to itself");
      }
    });
  }
  outcome.agree(*local.team);
  return add_communicator(
      coll::form_bridge(*local.team, static_cast<int>(root), coll::RemoteLeader{other.peer, {other.place}}),
      local);
}

std::string name_keeper() {
  if (!process().inherited_keeper.empty()) {
    return process().inherited_keeper;
  }
  Lane& lane = process().lane();
  const Peer first = (*process().instance->world().group())[0];
  check(lane.look_up(first));
  return first == PeerTable::self() ? lane.card().watch_address : lane.peers()[first].watch_address;
}

void open_port(InfoHandle info, TextOut port_name) {
  check_hints(info);
  Result<std::string> name = watch::open_port(own_watch(), true);
  check(name.status());
  port_name.assign(*name);
}

void close_port(TextIn port_name) {
  const std::string name(port_name.text);
  check_is_open(name);
  own_watch().sentinel()->close_port(name);
}

void comm_accept(const char* port_name, InfoHandle info, Integer root, CommHandle comm, CommHandle& newcomm) {
  newcomm = meet_other_group(comm, root, [&] {
    check_hints(info);
    return await_knock(non_null(port_name, "port_name"));
  });
}

void comm_connect(const char* port_name, InfoHandle info, Integer root, CommHandle comm,
                  CommHandle& newcomm) {
  newcomm = meet_other_group(comm, root, [&] { return knock_at(non_null(port_name, "port_name"), info); });
}

void comm_join(Integer fd, CommHandle& intercomm) {
  intercomm = meet_other_group(predefined::kCommSelf, 0, [&] { return introduce_over(fd); });
}

// The communicator goes even if a member has died, or a program could never part from it.
void comm_disconnect(CommHandle& comm) {
  if (!is_dynamic(comm.id)) {
    reject_handle(comm, "comm");
  }
  process().orphans.finish_on(comm);
  coll::Team& whole = communicator(comm).whole();
  const std::shared_ptr<const Group> members = whole.group();
  const Recipient recipient{communicator(comm).errhandler, comm};
  const Status met = whole.run({.kind = coll::Collective::Kind::kBarrier});
  comm_free(comm);
  own_watch().part_from(*members);
  if (!met.ok()) {
    Error error = to_error(met);
    error.handler = recipient;
    throw Error(std::move(error));
  }
}

void publish_name(const char* service_name, InfoHandle info, TextIn port_name) {
  check_service(name_service(service_name, info).publish(service_name, port_name.text), ErrorClass::kService,
                service_name);
}

void unpublish_name(const char* service_name, InfoHandle info, TextIn /*port_name*/) {
  check_service(name_service(service_name, info).withdraw(service_name), ErrorClass::kService, service_name);
}

void lookup_name(const char* service_name, InfoHandle info, TextOut port_name) {
  Result<std::string> port = name_service(service_name, info).find(service_name);
  check_service(port.status(), ErrorClass::kName, service_name);
  port_name.assign(*port);
}

}  // namespace weft::mpi
