#pragma once

#include <memory>

#include "host/join/wire.h"

namespace weft::joining {

// A client's end of wire.h. Its calls block, each for a bounded time.
class Client {
 public:
  // Ends when each end has proved to the other that it holds the key.
  static Result<std::unique_ptr<Client>> call(const std::string& server, const Key& key);

  Result<std::string> exchange(Kind kind, std::string_view body, Kind answer);
  void say_done() { seal_->send(socket_, Kind::kDone); }

 private:
  explicit Client(Descriptor socket) : socket_(std::move(socket), kMostStrangerBytes) {}
  Status prove(const Key& key);
  Result<SocketFrame> receive();

  FramedSocket socket_;
  std::optional<Seal> seal_;
  std::chrono::seconds server_limit_{0};
};

}  // namespace weft::joining
