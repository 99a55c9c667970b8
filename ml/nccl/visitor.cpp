// A rank's end of meeting.h.

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "host/base/bytes.h"
#include "host/base/descriptor.h"
#include "ml/nccl/meeting.h"

namespace weft::ml::nccl {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kPollMilliseconds = 20;
constexpr auto kTimeForAnAnswer = 1s;

class Visitor final : public Rendezvous {
 public:
  Visitor(const UniqueId& id, int rank, int size, Timeout timeout,
          std::shared_ptr<const std::atomic<bool>> is_cancelled)
      : invitation_(read_as<Invitation>(bytes_of(id))),
        rank_(rank),
        size_(size),
        timeout_(timeout),
        is_cancelled_(std::move(is_cancelled)) {}

  Status open() {
    const SocketAddress& address = invitation_.address;
    if (invitation_.magic != Invitation::kMagic || address.size > sizeof(address.storage)) {
      return error(Code::kInvalidArgument,
                   "the unique id is not from Weft's ncclGetUniqueId; all ranks must load the same library");
    }
    socket_.reset(socket(address.get()->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    int failure = socket_ && connect(socket_.get(), address.get(), address.size) == 0 ? 0 : errno;
    if (failure == EINPROGRESS) {
      WEFT_TRY(wait_for(POLLOUT));
      socklen_t size = sizeof(failure);
      getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
    }
    if (failure != 0) {
      errno = failure;
      return errno_error(concat("cannot reach the process that made the unique id, at ", address.text(),
                                " (an id serves once, and NCCL_SOCKET_IFNAME chooses the interface)"));
    }
    fcntl(socket_.get(), F_SETFL, 0);
    return {};
  }

  Status ask(Request::Kind kind, std::string_view text) const {
    const Request request{invitation_.secret, kind, rank_, size_, static_cast<std::uint32_t>(text.size())};
    return send_all(socket_.get(), concat(text_of(bytes_of(request)), text));
  }

  Result<std::vector<std::string>> all_gather(const std::string& mine) override {
    WEFT_TRY(ask(Request::Kind::kText, mine));
    Result<std::string> head = receive(sizeof(Reply));
    WEFT_TRY(head.status());
    const auto reply = read_as<Reply>(bytes_of_text(*head));
    Result<std::string> body = receive(reply.text_bytes);
    WEFT_TRY(body.status());
    if (reply.code != 0) {
      return Status(static_cast<Code>(reply.code), std::move(*body));
    }
    return decode_texts(*body, static_cast<std::size_t>(size_));
  }

 private:
  Result<std::string> receive(std::size_t size_bytes) {
    std::string bytes;
    std::array<char, 16 * kKiB> piece{};
    while (bytes.size() < size_bytes) {
      WEFT_TRY(wait_for(POLLIN));
      const ssize_t count =
          recv(socket_.get(), piece.data(), std::min(piece.size(), size_bytes - bytes.size()), 0);
      if (count <= 0) {
        return error(Code::kPeerDied, "the process that made the unique id has gone");
      }
      bytes.append(piece.data(), static_cast<std::size_t>(count));
    }
    return bytes;
  }

  Status wait_for(short event) {
    pollfd polled{.fd = socket_.get(), .events = event};
    while (poll(&polled, 1, kPollMilliseconds) <= 0) {
      if (is_cancelled_ != nullptr && is_cancelled_->load()) {
        return error(Code::kMisuse, "the communicator has been aborted");
      }
      const Clock::duration overtime = timeout_ > 0ms ? Clock::now() - start_ - timeout_ : -1s;
      if (overtime < 0s) {
        continue;
      }
      const std::string complaint = concat("rank ", rank_, " timed out after ", timeout_.count(), " ms");
      if (overtime > kTimeForAnAnswer) {
        return error(Code::kAborted, complaint, ": the process that made the unique id does not answer");
      }
      if (event == POLLIN && !std::exchange(has_given_up_, true)) {
        WEFT_TRY(ask(Request::Kind::kGiveUp, complaint));
      }
    }
    return {};
  }

  Invitation invitation_;
  int rank_;
  int size_;
  Timeout timeout_;
  std::shared_ptr<const std::atomic<bool>> is_cancelled_;
  Clock::time_point start_ = Clock::now();
  Descriptor socket_;
  bool has_given_up_ = false;
};

}  // namespace

Result<std::unique_ptr<Rendezvous>> meet_at(const UniqueId& id, int rank, int size, Timeout timeout,
                                            std::shared_ptr<const std::atomic<bool>> is_cancelled) {
  auto visitor = std::make_unique<Visitor>(id, rank, size, timeout, std::move(is_cancelled));
  WEFT_TRY(visitor->open());
  return std::unique_ptr<Rendezvous>(std::move(visitor));
}

void dismiss_meeting(const UniqueId& id) {
  Visitor visitor(id, 0, 0, kTimeForAnAnswer, nullptr);
  if (visitor.open().ok()) {
    std::ignore = visitor.ask(Request::Kind::kDismiss, {});
  }
}

Status send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) {
      return errno_error("cannot send to the process that made the unique id");
    }
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return {};
}

}  // namespace weft::ml::nccl
