#pragma once

// Stream sockets for set-up and for news of failures. The program's data never takes them. None blocks,
// raises a signal or is passed on to other programs.

#include <sys/types.h>

#include <chrono>
#include <optional>

#include "host/base/descriptor.h"
#include "host/sockets/address.h"

namespace weft {

// Fills in the port, if there is none.
Result<Descriptor> listen_at(SocketAddress& address);
// The socket becomes writable once it is connected, or has failed.
Result<Descriptor> begin_connecting(const SocketAddress& address);
// Has the kernel exchange heartbeats, and fail the socket once the other machine has been silent so long. A
// process that computes, or is stopped, is not silent. 0 is never.
void limit_silence(const Descriptor& socket, std::chrono::seconds limit);

// These two take a name in Linux's abstract namespace, which leaves no file.
Result<Descriptor> listen_locally(std::string_view name);
Result<Descriptor> connect_locally(std::string_view name);

// Empty if nobody waits, or with errno set.
Descriptor accept_from(const Descriptor& listener);

struct Credentials {
  pid_t process = 0;
  uid_t user = 0;
};
// Of the other end of a local socket.
std::optional<Credentials> credentials_of(const Descriptor& socket);

}  // namespace weft
