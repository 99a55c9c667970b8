#include "host/sockets/socket.h"

#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <cerrno>

namespace weft {
namespace {

Descriptor open_stream(int family) {
  return Descriptor(socket(family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

void set_option(const Descriptor& socket, int level, int name, std::int64_t value) {
  const auto narrow = static_cast<int>(value);
  setsockopt(socket.get(), level, name, &narrow, sizeof(narrow));
}

class LocalAddress {
 public:
  explicit LocalAddress(std::string_view name)
      : size_(static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 +
                                     name.copy(&address_.sun_path[1], sizeof(address_.sun_path) - 1))) {}

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }
  socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t size_;
};

}  // namespace

Result<Descriptor> listen_at(SocketAddress& address) {
  const std::string failure = "cannot listen at " + address.text();
  Descriptor socket = open_stream(address.get()->sa_family);
  if (socket) {
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, address.has_port() ? 1 : 0);
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);  // accepted sockets inherit it
  }
  if (!socket || bind(socket.get(), address.get(), address.size) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0 || getsockname(socket.get(), address.get(), &address.size) != 0) {
    return errno_error(failure);
  }
  return socket;
}

Result<Descriptor> begin_connecting(const SocketAddress& address) {
  Descriptor socket = open_stream(address.get()->sa_family);
  if (!socket || (connect(socket.get(), address.get(), address.size) != 0 && errno != EINPROGRESS)) {
    return errno_error("connect");
  }
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return socket;
}

// With TCP_USER_TIMEOUT, the first probe that is due after the limit ends the connection (tcp(7)).
void limit_silence(const Descriptor& socket, std::chrono::seconds limit) {
  const std::int64_t seconds = limit.count();
  if (seconds != 0) {
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, std::max<std::int64_t>(seconds / 3, 1));
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, std::max<std::int64_t>(seconds / 15, 1));
    set_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, seconds * 1000);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  }
}

Result<Descriptor> listen_locally(std::string_view name) {
  const LocalAddress address(name);
  Descriptor socket = open_stream(AF_UNIX);
  if (!socket || bind(socket.get(), address.get(), address.size()) != 0 ||
      listen(socket.get(), SOMAXCONN) != 0) {
    return errno_error("cannot open a local socket");
  }
  return socket;
}

Result<Descriptor> connect_locally(std::string_view name) {
  const LocalAddress address(name);
  Descriptor socket = open_stream(AF_UNIX);
  if (!socket || connect(socket.get(), address.get(), address.size()) != 0) {
    return errno_error("connect");
  }
  return socket;
}

Descriptor accept_from(const Descriptor& listener) {
  return Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

std::optional<Credentials> credentials_of(const Descriptor& socket) {
  ucred other{};
  socklen_t size = sizeof(other);
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &other, &size) != 0) {
    return std::nullopt;
  }
  return Credentials{other.pid, other.uid};
}

}  // namespace weft
