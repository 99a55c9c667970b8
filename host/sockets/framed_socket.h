// A stream of frames. A frame's length reads the same in either byte order:
//
//   | length of the body, in 4 bytes from the lowest up | kind, in 1 | body |

#pragma once

#include <poll.h>

#include <optional>
#include <string>

#include "host/base/deadline.h"
#include "host/base/descriptor.h"
#include "host/base/status.h"

namespace weft {

struct SocketFrame {
  std::uint8_t kind = 0;
  std::string body;
};

class FramedSocket {
 public:
  // The socket may still be connecting. It holds at most two frames of what it has read.
  FramedSocket(Descriptor socket, std::size_t most_body_bytes)
      : socket_(std::move(socket)), most_body_bytes_(most_body_bytes) {}

  const Descriptor& descriptor() const { return socket_; }
  void set_limit(std::size_t most_body_bytes) { most_body_bytes_ = most_body_bytes; }
  void close() { socket_.reset(); }

  // Never blocks: what the kernel does not take waits for exchange().
  template <class Kind>
  void send(Kind kind, std::string_view body = {}) {
    send_frame(static_cast<std::uint8_t>(kind), body);
  }
  // Whether all has left, or never will.
  bool is_flushed() const { return unsent_.empty(); }
  // Whether the kernel has taken any, which it does not while the socket connects.
  bool has_sent() const { return has_sent_; }

  pollfd to_poll() const;
  // Writes and reads what it can.
  void exchange();
  std::optional<SocketFrame> next();

  // True once next() has given the last frame that will ever come.
  bool has_ended() const { return has_ended_; }
  // The errno with which it has ended: 0 for a close, and EMSGSIZE for a frame over the limit.
  int failure() const { return failure_; }
  // Whether the other process has ended it, and not the network.
  bool was_closed() const;
  std::string describe_end() const;

  // Blocks. Fails with Code::kAborted at the deadline, and else with Code::kPeerDied.
  Result<SocketFrame> wait_for_frame(Time deadline);

 private:
  void send_frame(std::uint8_t kind, std::string_view body);
  void write_some();
  void note_failure(int number);

  Descriptor socket_;
  std::size_t most_body_bytes_;
  std::string unsent_;
  std::size_t sent_bytes_ = 0;  // of unsent_
  std::string unread_;
  int failure_ = 0;
  bool has_sent_ = false;
  bool is_drained_ = false;
  bool has_ended_ = false;
};

}  // namespace weft
