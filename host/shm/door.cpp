#include "host/shm/door.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstring>

#include "host/base/system.h"
#include "host/shm/doorbell.h"

namespace weft::shm {

struct Door::Note {
  enum class Kind : std::uint64_t { kRing, kRequest, kAnswer };

  Kind kind = Kind::kRing;
  std::uint64_t id = 0;
  DoorName sender{};
};

namespace {

class Address {
 public:
  // A rank that wakes another comes here, so this does not allocate.
  explicit Address(DoorName door) {
    constexpr std::string_view kPrefix("\0weft-", 6);
    char* const number = std::ranges::copy(kPrefix, address_.sun_path).out;
    const char* const end =
        std::to_chars(number, std::end(address_.sun_path), static_cast<std::uint64_t>(door)).ptr;
    size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + (end - address_.sun_path));
  }

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&address_); }
  socklen_t size() const { return size_; }

 private:
  sockaddr_un address_{.sun_family = AF_UNIX};
  socklen_t size_;
};

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(sizeof(int))> bytes{};
};

struct Enclosures {
  bool from_our_user = false;
  Descriptor file;
};

Enclosures open_enclosures(msghdr& message) {
  Enclosures found;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr; part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_type == SCM_CREDENTIALS) {
      ucred sender{};
      std::memcpy(&sender, CMSG_DATA(part), sizeof(sender));
      found.from_our_user = sender.uid == getuid();
    } else if (part->cmsg_type == SCM_RIGHTS) {
      for (std::size_t offset = 0; CMSG_LEN(offset) < part->cmsg_len; offset += sizeof(int)) {
        int number = -1;
        std::memcpy(&number, CMSG_DATA(part) + offset, sizeof(number));
        found.file.reset(number);
      }
    }
  }
  return found;
}

Descriptor datagram_socket() {
  return Descriptor(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

}  // namespace

Result<Door> Door::open() {
  Descriptor socket = datagram_socket();
  const DoorName name{random_bits()};
  Address address(name);
  const int on = 1;
  if (!socket || setsockopt(socket.get(), SOL_SOCKET, SO_PASSCRED, &on, sizeof(on)) != 0 ||
      bind(socket.get(), address.get(), address.size()) != 0) {
    return errno_error("cannot open a local socket");
  }
  return Door(std::move(socket), name);
}

void Door::ring(DoorName door) const {
  send(door, {}, -1);
}

bool Door::exists(DoorName door) {
  const Descriptor probe = datagram_socket();
  Address address(door);
  return !probe || connect(probe.get(), address.get(), address.size()) == 0 || errno != ECONNREFUSED;
}

Result<Descriptor> Door::fetch(DoorName owner, const Descriptor& owner_process, std::uint64_t id) {
  using namespace std::chrono_literals;
  using Clock = std::chrono::steady_clock;

  // A full queue drops a request or an answer, so we ask again, ever more slowly.
  std::chrono::milliseconds patience = 1ms;
  for (Clock::time_point next_request = Clock::now();;) {
    bool owner_lives = true;
    if (Clock::now() >= next_request) {
      owner_lives = send(owner, {Note::Kind::kRequest, id, name_}, -1);
      patience = std::min(2 * patience, 200ms);
      next_request = Clock::now() + patience;
    }
    std::array<pollfd, 2> events = {{{socket_.get(), POLLIN}, {owner_process.get(), POLLIN}}};
    poll(events.data(), events.size(), static_cast<int>(patience.count()));
    if (std::optional<Descriptor> file = read_notes(id)) {
      if (!*file) {
        return error(
            Code::kSystem,
            "its shared memory did not reach us; either it runs as another user, or 'ulimit -n' is too low");
      }
      return std::move(*file);
    }
    if (!owner_lives || events[1].revents != 0) {
      return error(Code::kPeerDied, "its process has gone");
    }
  }
}

bool Door::send(DoorName door, const Note& note, int file) const {
  Address address(door);
  iovec body{const_cast<Note*>(&note), sizeof(note)};
  msghdr message{.msg_name = address.get(), .msg_namelen = address.size(), .msg_iov = &body, .msg_iovlen = 1};
  ControlBuffer control;
  if (file >= 0) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(sizeof(file));
    cmsghdr* part = CMSG_FIRSTHDR(&message);
    *part = {.cmsg_len = CMSG_LEN(sizeof(file)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(part), &file, sizeof(file));
  }
  return sendmsg(socket_.get(), &message, MSG_NOSIGNAL) >= 0 || errno != ECONNREFUSED;
}

std::optional<Descriptor> Door::read_notes(std::uint64_t wanted_id) {
  constexpr int kMostNotesAtOnce = 1024;
  std::optional<Descriptor> wanted;
  for (int count = 0; count < kMostNotesAtOnce; ++count) {
    Note note;
    iovec body{&note, sizeof(note)};
    ControlBuffer control;
    msghdr message{.msg_iov = &body,
                   .msg_iovlen = 1,
                   .msg_control = control.bytes.data(),
                   .msg_controllen = control.bytes.size()};
    const ssize_t size = recvmsg(socket_.get(), &message, MSG_CMSG_CLOEXEC);
    if (size < 0) {
      break;
    }
    Enclosures enclosed = open_enclosures(message);
    if (size != sizeof(note)) {
      continue;
    }
    if (note.kind == Note::Kind::kRequest) {
      const auto offered = offered_.find(note.id);
      const bool is_granted = enclosed.from_our_user && offered != offered_.end();
      send(note.sender, {Note::Kind::kAnswer, note.id, name_}, is_granted ? offered->second.get() : -1);
    } else if (note.kind == Note::Kind::kAnswer && note.id == wanted_id) {
      wanted = enclosed.from_our_user ? std::move(enclosed.file) : Descriptor();
    }
  }
  return wanted;
}

void Doorbell::wake() const {
  if (sleeping_->exchange(false, std::memory_order_relaxed)) {
    ours_->ring(theirs_);
  }
}

}  // namespace weft::shm
