// Whatever a process holds is a lock on one byte of the ledger's file, so its death gives everything back:
//   byte 0             the table, while it is read or changed
//   two for each card  the place of the next in line, and the card itself
//   one for each entry shared by all who hold that charge

#include "tests/gpusim/driver/ledger.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/device.h"

namespace weft::gpusim {

struct Ledger::Contents {
  struct Entry {
    std::uint64_t token;  // 0 if the entry is vacant
    std::uint64_t size_bytes;
    int card;
    std::atomic<bool> is_freed;
  };

  std::atomic<std::uint64_t> progress;
  std::uint64_t entries_used;  // none beyond these has ever been
  std::array<Entry, 1 << 16> entries;
};

namespace {

constexpr std::uint64_t kTableByte = 0;

constexpr std::uint64_t next_in_line_byte(int card) {
  return 1 + 2 * card;
}

constexpr std::uint64_t card_byte(int card) {
  return next_in_line_byte(card) + 1;
}

constexpr std::uint64_t entry_byte(std::uint64_t entry) {
  return next_in_line_byte(kMostDevices) + entry;
}

void insist(bool has_worked, std::string_view system_call) {
  if (!has_worked) {
    unsupported(
        concat("a machine on which ", system_call, " of a memory file fails: ", std::strerror(errno)));
  }
}

short apply_lock(const Descriptor& file, int command, short type, std::uint64_t byte) {
  struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = static_cast<off_t>(byte), .l_len = 1};
  while (fcntl(file.get(), command, &lock) != 0) {
    insist(errno == EINTR, "locking");
  }
  return lock.l_type;
}

void set_lock(const Descriptor& file, short type, std::uint64_t byte) {
  apply_lock(file, F_OFD_SETLKW, type, byte);
}

bool is_locked(const Descriptor& file, std::uint64_t byte) {
  return apply_lock(file, F_OFD_GETLK, F_WRLCK, byte) != F_UNLCK;
}

class ByteGuard {
 public:
  ByteGuard(const Descriptor& file, std::uint64_t byte) : file_(file), byte_(byte) {
    set_lock(file_, F_WRLCK, byte_);
  }
  ByteGuard(const ByteGuard&) = delete;
  ByteGuard& operator=(const ByteGuard&) = delete;
  ~ByteGuard() { set_lock(file_, F_UNLCK, byte_); }

 private:
  const Descriptor& file_;
  std::uint64_t byte_;
};

}  // namespace

Descriptor open_machine_file(const char* variable, const char* name) {
  const char* path = std::getenv(variable);
  std::array<char, 64> target{};
  const bool is_there = path != nullptr && readlink(path, target.data(), target.size() - 1) > 0 &&
                        std::string_view(target.data()).starts_with(concat("/memfd:", name));
  Descriptor file(is_there ? open(path, O_RDWR | O_CLOEXEC) : -1);
  return file ? std::move(file) : Descriptor(memfd_create(name, MFD_CLOEXEC));
}

Charge::~Charge() {
  ledger().release(name_);
}

void Charge::mark_freed() {
  ledger().contents_->entries[name_.entry].is_freed = true;
}

bool Charge::is_freed() const {
  return ledger().contents_->entries[name_.entry].is_freed;
}

Ledger::Ledger()
    : holder_(open_machine_file(kLedgerVariable, kLedgerName)),
      prober_(open(concat("/proc/self/fd/", holder_.get()).c_str(), O_RDWR | O_CLOEXEC)) {
  insist(holder_ && prober_, "opening");
  insist(ftruncate(holder_.get(), sizeof(Contents)) == 0, "ftruncate");
  void* data = mmap(nullptr, sizeof(Contents), PROT_READ | PROT_WRITE, MAP_SHARED, prober_.get(), 0);
  insist(data != MAP_FAILED, "mmap");
  contents_ = static_cast<Contents*>(data);
}

std::shared_ptr<Charge> Ledger::charge(int card, std::size_t size_bytes) {
  static std::uint32_t serial = 0;
  const ByteGuard guard(holder_, kTableByte);
  auto& entries = contents_->entries;
  if (size_bytes > unused_bytes(card) || contents_->entries_used == entries.size()) {
    clear_charges_of_the_dead();
  }
  const auto vacant =
      std::find_if(entries.begin(), entries.end(), [](auto& entry) { return entry.token == 0; });
  require(size_bytes <= unused_bytes(card) && vacant != entries.end(), CUDA_ERROR_OUT_OF_MEMORY);
  const ChargeName name{static_cast<std::uint64_t>(vacant - entries.begin()),
                        static_cast<std::uint64_t>(getpid()) << 32 | ++serial};
  contents_->entries_used = std::max(contents_->entries_used, name.entry + 1);
  vacant->size_bytes = size_bytes;
  vacant->card = card;
  vacant->is_freed = false;
  vacant->token = name.token;
  return hold(name);
}

std::shared_ptr<Charge> Ledger::join(ChargeName name) {
  if (const auto found = held_.find(name.token); found != held_.end()) {
    return found->second.lock();
  }
  const ByteGuard guard(holder_, kTableByte);
  const bool exists = name.token != 0 && name.entry < contents_->entries_used &&
                      contents_->entries[name.entry].token == name.token;
  return exists ? hold(name) : nullptr;
}

std::size_t Ledger::free_bytes(int card) {
  const ByteGuard guard(holder_, kTableByte);
  clear_charges_of_the_dead();
  return unused_bytes(card);
}

std::shared_ptr<Charge> Ledger::hold(ChargeName name) {
  set_lock(holder_, F_RDLCK, entry_byte(name.entry));
  auto charge = std::make_shared<Charge>(name);
  held_[name.token] = charge;
  return charge;
}

void Ledger::release(ChargeName name) {
  const ByteGuard guard(holder_, kTableByte);
  held_.erase(name.token);
  set_lock(holder_, F_UNLCK, entry_byte(name.entry));
  clear_if_unheld(name.entry);
}

std::size_t Ledger::unused_bytes(int card) const {
  std::size_t bytes = machine().memory_bytes;
  for (std::uint64_t index = 0; index < contents_->entries_used; ++index) {
    const Contents::Entry& entry = contents_->entries[index];
    if (entry.token != 0 && entry.card == card) {
      bytes -= std::min<std::size_t>(bytes, entry.size_bytes);
    }
  }
  return bytes;
}

void Ledger::clear_if_unheld(std::uint64_t entry) {
  if (contents_->entries[entry].token != 0 && !is_locked(prober_, entry_byte(entry))) {
    contents_->entries[entry].token = 0;
  }
}

void Ledger::clear_charges_of_the_dead() {
  for (std::uint64_t entry = 0; entry < contents_->entries_used; ++entry) {
    clear_if_unheld(entry);
  }
}

void Ledger::take_card(int card) {
  const ByteGuard next_in_line(holder_, next_in_line_byte(card));
  set_lock(holder_, F_WRLCK, card_byte(card));
}

void Ledger::give_up_card(int card) {
  set_lock(holder_, F_UNLCK, card_byte(card));
}

bool Ledger::is_card_wanted(int card) const {
  return is_locked(prober_, next_in_line_byte(card));
}

std::atomic<std::uint64_t>& Ledger::progress() {
  return contents_->progress;
}

Ledger& ledger() {
  return instance<Ledger>();
}

}  // namespace weft::gpusim
