#include "host/join/client.h"

#include "host/base/record.h"
#include "host/sockets/socket.h"

namespace weft::joining {
namespace {

using namespace std::chrono_literals;

// Beyond the time for which the server may wait for other clients.
constexpr std::chrono::seconds kTimeForAnAnswer = 15s;

Status not_a_server() {
  return error(Code::kSystem, "what answers there is no 'weft join'");
}

}  // namespace

Result<std::unique_ptr<Client>> Client::call(const std::string& server, const Key& key) {
  Result<SocketAddress> address = SocketAddress::parse(server, true);
  WEFT_TRY(address.status());
  if (!address->has_port()) {
    return error(Code::kInvalidArgument, "the address has no port; 'weft join' prints the whole");
  }
  Result<Descriptor> socket = begin_connecting(*address);
  WEFT_TRY(socket.status());
  std::unique_ptr<Client> client(new Client(std::move(*socket)));
  WEFT_TRY(client->prove(key));
  return client;
}

Status Client::prove(const Key& key) {
  const std::string hello = make_hello();
  socket_.send(Kind::kHello, hello);
  Result<SocketFrame> challenge = receive();
  WEFT_TRY(challenge.status());
  if (static_cast<Kind>(challenge->kind) != Kind::kChallenge) {
    return not_a_server();
  }
  seal_.emplace(key, hello, challenge->body, Seal::End::kClient);
  Result<std::string> admission = exchange(Kind::kProof, {}, Kind::kAdmission);
  WEFT_TRY(admission.status());
  server_limit_ = std::chrono::seconds(RecordReader(*admission).take<std::uint32_t>());
  socket_.set_limit(kMostBodyBytes);
  limit_silence(socket_.descriptor(), 2 * kTimeForAnAnswer);
  return {};
}

// A refusal is not signed, so its text could be anybody's.
Result<SocketFrame> Client::receive() {
  Result<SocketFrame> frame = socket_.wait_for_frame(time_now() + server_limit_ + kTimeForAnAnswer);
  if (!frame.ok()) {
    return socket_.failure() == EMSGSIZE ? not_a_server()
                                         : Status(Code::kSystem, std::string(frame.status().message()));
  }
  if (static_cast<Kind>(frame->kind) == Kind::kRefusal) {
    return error(Code::kMismatch,
                 "it refuses this client: ", quote(frame->body.substr(0, kMostStrangerBytes)));
  }
  return frame;
}

Result<std::string> Client::exchange(Kind kind, std::string_view body, Kind answer) {
  seal_->send(socket_, kind, body);
  Result<SocketFrame> frame = receive();
  WEFT_TRY(frame.status());
  std::optional<std::string> opened = seal_->open(*frame);
  if (!opened) {
    return error(Code::kMismatch, "its answer is not signed with this client's key");
  }
  if (static_cast<Kind>(frame->kind) == Kind::kFailure) {
    return error(Code::kMismatch, *opened);
  }
  return static_cast<Kind>(frame->kind) == answer ? Result(std::move(*opened)) : not_a_server();
}

}  // namespace weft::joining
