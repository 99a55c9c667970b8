#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "host/base/descriptor.h"
#include "host/base/status.h"

namespace weft::shm {

enum class DoorName : std::uint64_t {};

// A process's datagram socket, in Linux's abstract namespace and so with no file. Neighbours ring it to wake
// the process, and ask it for a segment's descriptor where /proc is closed to them. No descriptor passes
// between users.
class Door {
 public:
  static Result<Door> open();

  DoorName name() const { return name_; }
  int descriptor() const { return socket_.get(); }

  void ring(DoorName door) const;
  static bool exists(DoorName door);

  // Hands `file` to whoever asks for `id`, until it is withdrawn.
  void offer(std::uint64_t id, Descriptor file) { offered_.emplace(id, std::move(file)); }
  void withdraw(std::uint64_t id) { offered_.erase(id); }
  // Takes all that has come, and answers the requests.
  void answer() { read_notes(0); }
  // Blocks until the owner answers or is gone, and answers others meanwhile. The pidfd may be empty.
  Result<Descriptor> fetch(DoorName owner, const Descriptor& owner_process, std::uint64_t id);

 private:
  struct Note;

  Door(Descriptor socket, DoorName name) : socket_(std::move(socket)), name_(name) {}
  // False if there is no such door.
  bool send(DoorName door, const Note& note, int file) const;
  // Gives the answer to our request for `wanted_id`, if it has come.
  std::optional<Descriptor> read_notes(std::uint64_t wanted_id);

  Descriptor socket_;
  DoorName name_;
  std::map<std::uint64_t, Descriptor> offered_;
};

}  // namespace weft::shm
