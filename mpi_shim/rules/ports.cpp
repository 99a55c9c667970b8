// A port is its owner's id and a number. A client knocks with an empty synchronous message, which an accept
// receives. The two roots then meet as the leaders of any inter-communicator do.

#include "mpi_shim/rules/ports.h"

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <chrono>

#include "coll/meeting.h"
#include "host/rma/waiting.h"
#include "mpi_shim/rules/agreement.h"
#include "mpi_shim/rules/collectives.h"
#include "mpi_shim/rules/comm_constructors.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/partners.h"

namespace weft::mpi {
namespace {

constexpr std::string_view kPortPrefix = "weft:";
constexpr Integer kDefaultTimeoutSeconds = 60;
constexpr Integer kLongestTimeoutSeconds = 1'000'000'000;

ProcessId own_id() {
  return process().lane().peers()[PeerTable::self()].process;
}

// The rank in MPI_COMM_WORLD.
int checked_member(ProcessId other) {
  const int rank = rank_in_job(other);
  if (!same_job(other, own_id()) || rank >= process().instance->world().size()) {
    reject(ErrorClass::kPort,
           "the other process is not of this job, and Weft cannot connect separate jobs yet");
  }
  return rank;
}

int owner_of(std::string_view port_name) {
  const std::string_view rest =
      port_name.starts_with(kPortPrefix) ? port_name.substr(kPortPrefix.size()) : "";
  const std::optional<std::int64_t> id = parse_integer(rest.substr(0, rest.find(':')));
  if (!id) {
    reject(ErrorClass::kPort, "port_name is ", quote(port_name), ", which did not come from MPI_Open_port");
  }
  return checked_member(ProcessId{static_cast<std::uint64_t>(*id)});
}

void check_is_open(std::string_view port_name) {
  if (!process().ports.contains(port_name)) {
    reject(ErrorClass::kPort, "port_name is ", quote(port_name), ", which is not open in this process");
  }
}

Channel channel_of(std::string_view port_name) {
  Channel channel = process().instance->world().channel();
  channel.context = derive(channel.context, hash_text(port_name));
  return channel;
}

coll::RemoteLeader await_knock(std::string_view port_name) {
  check_is_open(port_name);
  const Channel channel = channel_of(port_name);
  ReceiveRequest knock;
  process().messenger().receive(channel, kAnySource, 0, View(), knock);
  check(process().lane().wait(knock));
  return {(*channel.group)[knock.arrival().source], channel.context};
}

Integer timeout_seconds(InfoHandle info) {
  const std::string text = hint(info, "timeout").value_or(concat(kDefaultTimeoutSeconds));
  const Integer seconds = parse_integer(text).value_or(-1);
  if (seconds < 0 || seconds > kLongestTimeoutSeconds) {
    reject(ErrorClass::kInfoValue, "the hint timeout is ", quote(text), ", which is not a number of seconds");
  }
  return seconds;
}

coll::RemoteLeader knock_at(std::string_view port_name, InfoHandle info) {
  const int owner = owner_of(port_name);
  const Integer seconds = timeout_seconds(info);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
  const Channel channel = channel_of(port_name);
  SendRequest knock;
  process().messenger().send(channel, owner, 0, View(), knock, SendMode::kSynchronous);
  const Status waited = process().lane().wait_until(
      knock, [&] { return knock.done() || std::chrono::steady_clock::now() > deadline; });
  if (waited.ok() && !knock.done()) {
    cancel_transfer(knock);
  }
  if (const Status outcome = process().lane().wait(knock); !outcome.ok()) {
    reject(ErrorClass::kPort, "nobody accepts at ", quote(port_name), ": ", outcome.message());
  }
  if (knock.cancelled()) {
    reject(ErrorClass::kPort, "nobody has accepted at ", quote(port_name), " within ", seconds,
           " s; the hint timeout sets that");
  }
  return {(*channel.group)[owner], channel.context};
}

CommHandle meet(CommHandle comm, Integer root, FunctionRef<coll::RemoteLeader()> find_other_root) {
  const Communicator& local = intra_communicator(comm);
  if (root < 0 || root >= local.team->size()) {
    reject_value(ErrorClass::kRoot, "root", root, "but comm has ranks 0 to ", local.team->size() - 1);
  }
  coll::RemoteLeader remote;
  Outcome outcome;
  if (local.team->rank() == root) {
    outcome.attempt([&] { remote = find_other_root(); });
  }
  outcome.agree(*local.team);
  return add_communicator(coll::form_bridge(*local.team, static_cast<int>(root), remote), local);
}

// What the two ends of a socket tell each other.
struct Introduction {
  std::uint64_t mark = hash_text("MPI_Comm_join");
  ProcessId process{};
  std::uint64_t number = 0;
};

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

coll::RemoteLeader introduce_over(Integer fd) {
  if (fd < 0) {
    reject_value(ErrorClass::kArg, "fd", fd, "which is negative");
  }
  Introduction mine{.process = own_id(), .number = ++process().ports_made};
  Introduction theirs;
  move_whole(static_cast<int>(fd), POLLOUT, std::as_writable_bytes(std::span(&mine, 1)));
  move_whole(static_cast<int>(fd), POLLIN, std::as_writable_bytes(std::span(&theirs, 1)));
  if (theirs.mark != mine.mark || theirs.process == mine.process) {
    reject(ErrorClass::kOther, "the other end of the socket is not another process in MPI_Comm_join");
  }
  const Channel& world = process().instance->world().channel();
  return {(*world.group)[checked_member(theirs.process)],
          derive(ContextId{mine.mark}, mine.number + theirs.number)};
}

Bootstrap& name_service(const char* service_name, InfoHandle info) {
  check_hints(info);
  if (*non_null(service_name, "service_name") == '\0') {
    reject(ErrorClass::kArg, "service_name is empty");
  }
  return process().instance->bootstrap();
}

void check_service(const Status& outcome, ErrorClass error_class, const char* service_name) {
  if (!outcome.ok()) {
    reject(error_class, "the service ", quote(service_name), ": ", outcome.message());
  }
}

}  // namespace

void open_port(InfoHandle info, TextOut port_name) {
  check_hints(info);
  const std::string name =
      concat(kPortPrefix, static_cast<std::int64_t>(own_id()), ':', ++process().ports_made);
  process().ports.insert(name);
  port_name.assign(name);
}

void close_port(TextIn port_name) {
  check_is_open(port_name.text);
  process().ports.erase(std::string(port_name.text));
}

void comm_accept(const char* port_name, InfoHandle info, Integer root, CommHandle comm, CommHandle& newcomm) {
  newcomm = meet(comm, root, [&] {
    check_hints(info);
    return await_knock(non_null(port_name, "port_name"));
  });
}

void comm_connect(const char* port_name, InfoHandle info, Integer root, CommHandle comm,
                  CommHandle& newcomm) {
  newcomm = meet(comm, root, [&] { return knock_at(non_null(port_name, "port_name"), info); });
}

void comm_join(Integer fd, CommHandle& intercomm) {
  intercomm = meet(predefined::kCommSelf, 0, [&] { return introduce_over(fd); });
}

// Within one job nothing is left to part, once all ranks are here.
void comm_disconnect(CommHandle& comm) {
  if (!is_dynamic(comm.id)) {
    reject_handle(comm, "comm");
  }
  process().orphans.finish_on(comm);
  barrier(comm, Style());
  comm_free(comm);
}

void publish_name(const char* service_name, InfoHandle info, TextIn port_name) {
  Bootstrap& names = name_service(service_name, info);
  check_service(names.publish_service(service_name, port_name.text), ErrorClass::kService, service_name);
}

void unpublish_name(const char* service_name, InfoHandle info, TextIn /*port_name*/) {
  Bootstrap& names = name_service(service_name, info);
  check_service(names.withdraw_service(service_name), ErrorClass::kService, service_name);
}

void lookup_name(const char* service_name, InfoHandle info, TextOut port_name) {
  Bootstrap& names = name_service(service_name, info);
  Result<std::string> port = names.find_service(service_name);
  check_service(port.status(), ErrorClass::kName, service_name);
  port_name.assign(*port);
}

}  // namespace weft::mpi
