#include "tests/gpusim/driver/ordering.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <unordered_map>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/common/settings.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/ledger.h"

namespace weft::gpusim {
namespace {

History* map_history() {
  const Descriptor file = open_machine_file(kHistoryVariable, kHistoryName);
  void* data = MAP_FAILED;
  if (file && ftruncate(file.get(), sizeof(History)) == 0) {
    data = mmap(nullptr, sizeof(History), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  }
  if (data == MAP_FAILED) {
    unsupported(concat("--check-ordering without the command's shared file: ", std::strerror(errno)));
  }
  auto* history = static_cast<History*>(data);
  history->initialize_once();
  return history;
}

struct Identities {
  std::unordered_map<std::uint64_t, MemoryIdentity> by_allocation;
};

}  // namespace

// Whichever call has mapped a file, the kernel's list of mappings knows of it.
std::optional<MemoryIdentity> find_shared_file(const Window& window) {
  const auto first = reinterpret_cast<std::uint64_t>(window.data);
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                             std::fclose);
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  char sharing = 0;
  std::uint64_t offset = 0;
  std::uint64_t file_system = 0;
  std::uint64_t inode = 0;
  while (maps != nullptr &&
         std::fscanf(maps.get(),
                     "%" SCNx64 "-%" SCNx64 " %*3c%c %" SCNx64 " %*x:%" SCNx64 " %" SCNu64 "%*[^\n]", &start,
                     &end, &sharing, &offset, &file_system, &inode) == 6) {
    if (sharing == 's' && start <= first && first + window.size_bytes <= end) {
      return MemoryIdentity{file_system << 40 ^ inode, offset + (first - start)};
    }
  }
  return std::nullopt;
}

History& machine_history() {
  static History* const history = map_history();
  return *history;
}

MemoryIdentity identify(const Allocation& allocation) {
  constexpr std::uint64_t kPrivate = std::uint64_t{1} << 63;
  constexpr std::uint64_t kWidestAccess = 16;
  const auto [entry, is_new] = instance<Identities>().by_allocation.try_emplace(allocation.id);
  if (is_new) {
    const std::uint64_t own = kPrivate | static_cast<std::uint64_t>(getpid()) << 40 | allocation.id;
    entry->second = find_shared_file(allocation.window)
                        .value_or(MemoryIdentity{own, allocation.window.base % kWidestAccess});
  }
  return entry->second;
}

}  // namespace weft::gpusim
