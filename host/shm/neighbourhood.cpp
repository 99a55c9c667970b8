#include "host/shm/neighbourhood.h"

#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>

#include "host/base/system.h"

namespace weft::shm {

struct Neighbourhood::Address {
  SegmentHandle mailbox;
  DoorName door;
  std::int64_t pid;
  std::uint64_t pid_namespace;
  std::uint64_t net_namespace;
};

struct Neighbourhood::Neighbour {
  DoorName door{};
  int pid = 0;  // 0 if its id may mean nothing in our namespace
  bool is_self = false;
  bool readable = false;  // by cross-memory attach, until that fails
  bool ended = false;
  Descriptor pid_descriptor;  // without one, its end shows by its door
  Segment mailbox;
};

namespace {

constexpr std::uint64_t kDoorToken = ~std::uint64_t{0};

// Yama lets a process read only its descendants, unless they name a process whose descendants may.
void let_sibling_ranks_read_our_memory() {
  if (first_line("/proc/sys/kernel/yama/ptrace_scope") == "1" && getppid() > 1) {
    prctl(PR_SET_PTRACER, getppid());
  }
}

}  // namespace

Result<std::unique_ptr<Neighbourhood>> Neighbourhood::open(const Settings& settings) {
  Result<Door> door = Door::open();
  WEFT_TRY(door.status());
  Descriptor events(epoll_create1(EPOLL_CLOEXEC));
  if (!events) {
    return errno_error("cannot make an epoll descriptor");
  }
  std::unique_ptr<Neighbourhood> made(new Neighbourhood(settings, std::move(*door), std::move(events)));
  if (!made->watch(made->door_.descriptor(), kDoorToken)) {
    return errno_error("cannot watch a local socket");
  }
  Result<Shared> mailbox = made->share(Mailbox::footprint(settings));
  WEFT_TRY(mailbox.status());
  made->mailbox_ = std::move(*mailbox);
  made->own_mailbox().initialize();
  return made;
}

Neighbourhood::Neighbourhood(const Settings& settings, Door door, Descriptor events)
    : settings_(settings),
      door_(std::move(door)),
      events_(std::move(events)),
      pid_namespace_(namespace_id("pid")),
      net_namespace_(namespace_id("net")) {}

Neighbourhood::~Neighbourhood() {
  close();
}

void Neighbourhood::close() {
  if (mailbox_.segment.data() != nullptr) {
    own_mailbox().flags().closed.store(true, std::memory_order_release);
  }
}

std::string Neighbourhood::address() const {
  const Address ours{mailbox_.handle, door_.name(), getpid(), pid_namespace_, net_namespace_};
  return std::string(text_of(bytes_of(ours)));
}

Status Neighbourhood::add(Peer peer, std::string_view address) {
  const auto theirs = read_as<Address>(bytes_of_text(address));
  if (theirs.net_namespace != net_namespace_) {
    return error(Code::kUnsupported,
                 "it is on this machine but in another network namespace; set WEFT_TRANSPORT=ucx and "
                 "UCX_NET_DEVICES=all");
  }
  auto neighbour = std::make_unique<Neighbour>();
  neighbour->door = theirs.door;
  neighbour->is_self = theirs.door == door_.name();
  if (!neighbour->is_self) {
    if (theirs.pid_namespace == pid_namespace_ && pid_namespace_ != 0) {
      neighbour->pid = static_cast<int>(theirs.pid);
      neighbour->readable = settings_.shm_single_copy != 0;
      // Before the segment: finding that proves that this descriptor is for the right process.
      neighbour->pid_descriptor.reset(static_cast<int>(syscall(SYS_pidfd_open, neighbour->pid, 0)));
    }
    Result<Segment> mailbox = open_segment(*neighbour, theirs.mailbox);
    WEFT_TRY(mailbox.status());
    neighbour->mailbox = std::move(*mailbox);
    if (neighbour->pid_descriptor && !watch(neighbour->pid_descriptor.get(), index_of(peer))) {
      neighbour->pid_descriptor.reset();
    }
    if (present_.empty() && neighbour->readable) {
      let_sibling_ranks_read_our_memory();
    }
    present_.push_back(peer);
  }
  neighbours_.resize(std::max(neighbours_.size(), index_of(peer) + 1));
  neighbours_[index_of(peer)] = std::move(neighbour);
  return {};
}

Mailbox Neighbourhood::mailbox(Peer peer) const {
  const Neighbour& neighbour = *neighbours_[index_of(peer)];
  return neighbour.is_self ? own_mailbox() : Mailbox(neighbour.mailbox.data(), settings_);
}

Doorbell Neighbourhood::doorbell(Peer peer) const {
  return {mailbox(peer).flags().sleeping, door_, neighbours_[index_of(peer)]->door};
}

Result<Neighbourhood::Shared> Neighbourhood::share(std::size_t size_bytes) {
  const std::uint64_t id = random_bits();
  Result<Descriptor> file = Segment::create_file(id, size_bytes);
  WEFT_TRY(file.status());
  Result<Segment> segment = Segment::map(*file, size_bytes);
  WEFT_TRY(segment.status());
  const SegmentHandle handle{id, size_bytes, file->get()};
  door_.offer(id, std::move(*file));
  return Shared{std::move(*segment), handle};
}

Result<Segment> Neighbourhood::open_shared(Peer owner, const SegmentHandle& handle) {
  return open_segment(*neighbours_[index_of(owner)], handle);
}

Segment Neighbourhood::open_without_asking(Peer owner, const SegmentHandle& handle) const {
  const Descriptor file = Segment::open_file_of(neighbours_[index_of(owner)]->pid, handle);
  Result<Segment> segment = file ? Segment::map(file, handle.size_bytes) : Segment();
  return segment.ok() ? std::move(*segment) : Segment();
}

Result<Segment> Neighbourhood::open_segment(const Neighbour& owner, const SegmentHandle& handle) {
  if (const Descriptor file = Segment::open_file_of(owner.pid, handle)) {
    return Segment::map(file, handle.size_bytes);
  }
  had_to_ask_ = true;
  Result<Descriptor> file = door_.fetch(owner.door, owner.pid_descriptor, handle.id);
  WEFT_TRY(file.status());
  return Segment::map(*file, handle.size_bytes);
}

bool Neighbourhood::is_self(Peer peer) const {
  return neighbours_[index_of(peer)]->is_self;
}

bool Neighbourhood::may_read(Peer owner) const {
  return neighbours_[index_of(owner)]->readable;
}

bool Neighbourhood::read_memory(Peer owner, std::uint64_t address, std::span<std::byte> destination) {
  Neighbour& neighbour = *neighbours_[index_of(owner)];
  // One call moves 2 GiB at most.
  while (!destination.empty() && neighbour.readable) {
    const iovec local{destination.data(), destination.size()};
    const iovec remote{reinterpret_cast<void*>(address), destination.size()};
    const ssize_t count = process_vm_readv(neighbour.pid, &local, 1, &remote, 1, 0);
    neighbour.readable = count > 0;
    const auto moved = static_cast<std::size_t>(std::max<ssize_t>(count, 0));
    destination = destination.subspan(moved);
    address += moved;
  }
  // An owner that has closed may have put the memory to other use.
  return destination.empty() && !mailbox(owner).flags().closed.load(std::memory_order_acquire);
}

std::vector<Peer> Neighbourhood::take_departures() {
  std::array<epoll_event, 64> events{};
  const int count = epoll_wait(events_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(static_cast<std::size_t>(std::max(count, 0)))) {
    if (event.data.u64 == kDoorToken) {
      door_.answer();
    } else {
      neighbours_[event.data.u64]->ended = true;
    }
  }

  std::vector<Peer> gone;
  std::erase_if(present_, [&](Peer peer) {
    Neighbour& neighbour = *neighbours_[index_of(peer)];
    if (!neighbour.ended && !mailbox(peer).flags().closed.load(std::memory_order_acquire) &&
        (neighbour.pid_descriptor || Door::exists(neighbour.door))) {
      return false;
    }
    // Closing is not enough: a forked child may hold a copy of the descriptor.
    epoll_ctl(events_.get(), EPOLL_CTL_DEL, neighbour.pid_descriptor.get(), nullptr);
    neighbour.pid_descriptor.reset();
    gone.push_back(peer);
    return true;
  });
  return gone;
}

bool Neighbourhood::watch(int descriptor, std::uint64_t token) {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = token}};
  return epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0;
}

}  // namespace weft::shm
