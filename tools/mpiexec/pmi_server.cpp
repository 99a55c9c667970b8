#include "tools/mpiexec/pmi_server.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace weft::launcher {
namespace {

// Hydra's limits, which count a terminating null.
constexpr std::size_t kMaxNameBytes = 256;
constexpr std::size_t kMaxKeyBytes = 64;
constexpr std::size_t kMaxValueBytes = 1024;
constexpr std::size_t kMaxLineBytes = PmiMessage::kMaxLineBytes;
constexpr std::size_t kMaxQuotedBytes = 80;

// Libraries name their shared files after the store, so two jobs must not get the same name.
std::string unique_store_name() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return concat(kMpiexecStorePrefix, getpid(), '_', now.tv_sec, '_', now.tv_nsec);
}

Status malformed(std::string_view cause) {
  return error(Code::kInvalidArgument, cause);
}

}  // namespace

PmiServer::PmiServer(Roster& roster, int rank_count)
    : roster_(roster), rank_count_(rank_count), store_name_(unique_store_name()) {
  // From node 0, 1 node, with all the ranks.
  store_["PMI_process_mapping"] = concat("(vector,(0,1,", rank_count, "))");
}

void PmiServer::add_rank(Descriptor socket, int program_number) {
  clients_.push_back({std::move(socket), program_number});
}

int PmiServer::descriptor(int rank) const {
  return clients_[rank].closed ? -1 : clients_[rank].socket.get();
}

void PmiServer::serve(int rank) {
  Client& client = clients_[rank];
  receive(client);
  while (!client.closed) {
    const std::size_t size_bytes = std::min(client.unread.find('\n'), client.unread.size());
    const bool too_long = size_bytes > kMaxLineBytes;
    if (size_bytes == client.unread.size() && !too_long) {
      return;
    }
    const std::string line = client.unread.substr(0, size_bytes);
    client.unread.erase(0, size_bytes + 1);
    const Status status =
        too_long ? malformed(concat("it is longer than ", kMaxLineBytes, " bytes")) : handle(rank, line);
    if (!status.ok()) {
      client.closed = true;
      roster_.aborted(
          rank, {kExitFailure, concat("sent a bad PMI request, ", quote(line.substr(0, kMaxQuotedBytes)),
                                      ": ", status.message())});
    }
  }
}

void PmiServer::receive(Client& client) {
  std::array<char, kMaxLineBytes> block{};
  iovec data{block.data(), block.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(ucred))> control{};
  msghdr message{
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const ssize_t count = recvmsg(client.socket.get(), &message, MSG_DONTWAIT);
  if (count <= 0) {
    client.closed |= count == 0 || errno != EAGAIN;
    return;
  }
  client.unread.append(block.data(), static_cast<std::size_t>(count));
  if (const cmsghdr* header = CMSG_FIRSTHDR(&message);
      header != nullptr && header->cmsg_type == SCM_CREDENTIALS) {
    ucred sender{};
    std::memcpy(&sender, CMSG_DATA(header), sizeof sender);
    client.sender = sender.pid;
  }
}

Status PmiServer::handle(int rank, std::string_view line) {
  if (line.starts_with("mcmd=spawn")) {
    return malformed("only Weft's own library can spawn under this launcher");
  }
  Result<PmiMessage> request = PmiMessage::parse(line);
  WEFT_TRY(request.status());
  const std::string_view command = request->command();
  if (command == "init") {
    return init(rank, *request);
  }
  if (command == "get_maxes") {
    return reply(rank, concat("cmd=maxes rc=0 kvsname_max=", kMaxNameBytes, " keylen_max=", kMaxKeyBytes,
                              " vallen_max=", kMaxValueBytes));
  }
  if (command == "get_appnum") {
    return reply(rank, concat("cmd=appnum rc=0 appnum=", clients_[rank].program_number));
  }
  if (command == "get_my_kvsname") {
    return reply(rank, "cmd=my_kvsname rc=0 kvsname=" + store_name_);
  }
  if (command == "get_universe_size") {
    return reply(rank, concat("cmd=universe_size rc=0 size=", rank_count_));
  }
  if (command == "put") {
    return put(rank, *request);
  }
  if (command == "get") {
    return get(rank, *request);
  }
  if (command == "barrier_in") {
    return barrier(rank);
  }
  if (command == "finalize") {
    roster_.finalized(rank, clients_[rank].socket.get());
    return reply(rank, "cmd=finalize_ack rc=0");
  }
  if (command == "abort") {
    return abort(rank, *request);
  }
  if (command == "weft_handles_errors") {
    roster_.handles_errors(rank);
    return {};
  }
  if (command == "weft_has_recovered") {
    roster_.recovered();
    return {};
  }
  return malformed("the command is not supported");
}

Status PmiServer::init(int rank, const PmiMessage& request) {
  if (request.find("pmi_version") != "1") {
    return malformed("only version 1 is supported");
  }
  roster_.initialized(rank, clients_[rank].sender, clients_[rank].socket.get());
  return reply(rank, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0");
}

Status PmiServer::put(int rank, const PmiMessage& request) {
  const std::optional<std::string_view> key = request.find("key");
  const std::optional<std::string_view> value = request.find("value");
  if (!key || !value) {
    return malformed("it needs a key and a value");
  }
  if (request.find("kvsname") != store_name_) {
    return reply(rank, "cmd=put_result rc=-1 msg=unknown_kvsname");
  }
  if (key->size() > kMaxKeyBytes || value->size() > kMaxValueBytes) {
    return reply(rank, "cmd=put_result rc=-1 msg=key_or_value_too_long");
  }
  store_[std::string(*key)] = *value;
  return reply(rank, "cmd=put_result rc=0 msg=success");
}

Status PmiServer::get(int rank, const PmiMessage& request) {
  const std::optional<std::string_view> key = request.find("key");
  if (!key) {
    return malformed("it needs a key");
  }
  if (request.find("kvsname") != store_name_) {
    return reply(rank, "cmd=get_result rc=-1 msg=unknown_kvsname");
  }
  const auto entry = store_.find(*key);
  if (entry == store_.end()) {
    return reply(rank, "cmd=get_result rc=-1 msg=key_not_found");
  }
  return reply(rank, "cmd=get_result rc=0 msg=success value=" + entry->second);
}

Status PmiServer::barrier(int rank) {
  roster_.entered_barrier(rank);
  if (!roster_.barrier_is_full()) {
    return {};
  }
  roster_.release_barrier();
  for (int waiter = 0; waiter < rank_count_; ++waiter) {
    if (const Status sent = reply(waiter, "cmd=barrier_out rc=0"); !sent.ok()) {
      roster_.aborted(waiter, {kExitFailure, concat("broke the PMI protocol: ", sent.message())});
    }
  }
  return {};
}

Status PmiServer::abort(int rank, const PmiMessage& request) {
  const std::optional<std::int64_t> code = parse_integer(request.find("exitcode").value_or("1"));
  if (!code) {
    return malformed("the exit code is not a number");
  }
  // An exit code has 8 bits, and 256 must not pass for success.
  const int low_bits = static_cast<int>(*code & 0xff);
  Failure failure{low_bits == 0 && *code != 0 ? kExitFailure : low_bits,
                  concat("aborted the job with code ", *code),
                  from_hexadecimal(request.find("weft_words").value_or("")).value_or("")};
  if (const std::string start_up = roster_.describe_start_up(); *code == kExitTimedOut && !start_up.empty()) {
    failure.last_words += failure.last_words.empty() ? "" : "; " + start_up;
  }
  roster_.aborted(rank, std::move(failure));
  return {};
}

// A rank that has gone needs no answer: the roster deals with it.
Status PmiServer::reply(int rank, std::string_view line) {
  const std::string whole = concat(line, '\n');
  const ssize_t count =
      send(clients_[rank].socket.get(), whole.data(), whole.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  const bool socket_is_full = count < 0 ? errno == EAGAIN : count < std::ssize(whole);
  return socket_is_full ? malformed("it does not read the replies") : Status();
}

}  // namespace weft::launcher
