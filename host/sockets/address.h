#pragma once

#include <netinet/in.h>

#include <string>
#include <string_view>

#include "host/base/status.h"

namespace weft {

// An IPv4 or IPv6 address, and a port.
struct SocketAddress {
  // Takes HOST, HOST:PORT or [IPV6]:PORT. Only if it `resolves` may the host be a name.
  static Result<SocketAddress> parse(std::string_view text, bool resolves);
  static SocketAddress loopback();

  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  bool has_port() const { return storage.sin6_port != 0; }
  // As parse() takes it.
  std::string text() const;

  sockaddr_in6 storage{};  // or a sockaddr_in, whose port is in the same place
  socklen_t size = 0;
};

// An address of this machine that others are likely to reach, with no port. `choice` is empty, or else the
// value of the user's `variable`, in NCCL's form: prefixes of interfaces' names, between commas. A leading ^
// excludes them, and then a leading = makes them whole names.
Result<SocketAddress> choose_own_address(std::string_view variable, std::string_view choice);

}  // namespace weft
