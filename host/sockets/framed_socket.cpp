#include "host/sockets/framed_socket.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace weft {
namespace {

constexpr std::size_t kLengthBytes = 4;
constexpr std::size_t kFrontBytes = kLengthBytes + 1;

}  // namespace

void FramedSocket::send_frame(std::uint8_t kind, std::string_view body) {
  for (std::size_t place = 0; place < kLengthBytes; ++place) {
    unsent_ += static_cast<char>(body.size() >> (8 * place));
  }
  unsent_ += static_cast<char>(kind);
  unsent_ += body;
  write_some();
}

// A failure to write does not end the stream: the last frames of the other end may still be unread.
void FramedSocket::write_some() {
  while (sent_bytes_ < unsent_.size()) {
    const ssize_t count = ::send(socket_.get(), unsent_.data() + sent_bytes_, unsent_.size() - sent_bytes_,
                                 MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      sent_bytes_ += static_cast<std::size_t>(count);
      has_sent_ = true;
    } else if (errno == EAGAIN || errno == EINTR) {
      return;
    } else {
      note_failure(errno);
      break;
    }
  }
  unsent_.clear();
  sent_bytes_ = 0;
}

void FramedSocket::note_failure(int number) {
  failure_ = failure_ != 0 ? failure_ : number;
}

pollfd FramedSocket::to_poll() const {
  return {.fd = socket_.get(), .events = static_cast<short>(is_flushed() ? POLLIN : POLLIN | POLLOUT)};
}

void FramedSocket::exchange() {
  write_some();
  std::array<char, 16384> block;
  while (!is_drained_ && unread_.size() < kFrontBytes + most_body_bytes_) {
    const ssize_t count = recv(socket_.get(), block.data(),
                               std::min(block.size(), kFrontBytes + most_body_bytes_), MSG_DONTWAIT);
    if (count > 0) {
      unread_.append(block.data(), static_cast<std::size_t>(count));
    } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
      return;
    } else {
      note_failure(count == 0 ? 0 : errno);
      is_drained_ = true;
    }
  }
}

std::optional<SocketFrame> FramedSocket::next() {
  std::size_t body_bytes = 0;
  for (std::size_t place = 0; place < kLengthBytes && unread_.size() >= kFrontBytes; ++place) {
    body_bytes |= std::size_t{static_cast<std::uint8_t>(unread_[place])} << (8 * place);
  }
  if (body_bytes > most_body_bytes_) {
    note_failure(EMSGSIZE);
    is_drained_ = true;
    unread_.clear();
  }
  if (unread_.size() < kFrontBytes + body_bytes) {
    has_ended_ = is_drained_;
    return std::nullopt;
  }
  SocketFrame frame{static_cast<std::uint8_t>(unread_[kLengthBytes]),
                    unread_.substr(kFrontBytes, body_bytes)};
  unread_.erase(0, kFrontBytes + body_bytes);
  return frame;
}

bool FramedSocket::was_closed() const {
  return failure_ == 0 || failure_ == ECONNRESET || failure_ == EPIPE;
}

std::string FramedSocket::describe_end() const {
  return was_closed() ? "the connection was closed" : std::generic_category().message(failure_);
}

Result<SocketFrame> FramedSocket::wait_for_frame(Time deadline) {
  while (true) {
    exchange();
    if (std::optional<SocketFrame> frame = next()) {
      return std::move(*frame);
    }
    if (has_ended_) {
      return error(Code::kPeerDied, describe_end());
    }
    if (time_now() >= deadline) {
      return error(Code::kAborted, "no answer came");
    }
    pollfd events = to_poll();
    poll(&events, 1, milliseconds_until(deadline));
  }
}

}  // namespace weft
