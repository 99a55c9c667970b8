#pragma once

#include <cstring>
#include <optional>
#include <vector>

#include "tests/api/world.h"

namespace weft::test {

using Word = std::int64_t;

constexpr Rank kFirst{0};
constexpr std::size_t kLargeCount = 40'000;  // of words: many messages on every transport

enum class Memory { kAllocated, kRegistered, kAttached };
constexpr Memory kMemories[] = {Memory::kAllocated, Memory::kRegistered, Memory::kAttached};

class EveryMemory : public World, public testing::WithParamInterface<Memory> {};

// A window on any kind of memory, in which every rank has the same number of zeroed bytes.
class Arena {
 public:
  Arena(const Team& team, Memory memory, std::size_t size_bytes, const WindowOptions& options = {})
      : storage_(memory == Memory::kAllocated ? 0 : size_bytes / sizeof(Line) + 1),
        local_(std::as_writable_bytes(std::span(storage_)).first(storage_.empty() ? 0 : size_bytes)),
        starts_(static_cast<std::size_t>(team.size())),
        window_(memory == Memory::kAllocated    ? Window<std::byte>::allocate(team, size_bytes, options)
                : memory == Memory::kRegistered ? Window<std::byte>::register_memory(team, local_, options)
                                                : Window<std::byte>::dynamic(team, options)) {
    if (memory == Memory::kAllocated) {
      local_ = window_.local();
    } else if (memory == Memory::kAttached) {
      share_start(team, window_.attach(local_));
    }
  }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() { window_.free(); }

  template <class T = std::byte>
  Window<T> window() const {
    return window_.as<T>();
  }
  template <class T = std::byte>
  std::span<T> local() const {
    return {reinterpret_cast<T*>(local_.data()), local_.size() / sizeof(T)};
  }
  // The offset of a rank's element `index`.
  template <class T = std::byte>
  std::size_t offset(Rank rank, std::size_t index = 0) const {
    return starts_[static_cast<std::size_t>(rank.value)] / sizeof(T) + index;
  }
  template <class T = std::byte>
  Target at(Rank rank, std::size_t index = 0) const {
    return {rank, offset<T>(rank, index)};
  }

 private:
  struct alignas(64) Line {
    std::byte bytes[64];
  };

  void share_start(const Team& team, std::size_t start) {
    const auto starts = Window<std::size_t>::register_memory(team, starts_);
    for (int rank = 0; rank < team.size(); ++rank) {
      starts.put({Rank{rank}, static_cast<std::size_t>(team.rank().value)}, std::span(&start, 1));
    }
    starts.free();
  }

  std::vector<Line> storage_;
  std::span<std::byte> local_;
  std::vector<std::size_t> starts_;
  Window<std::byte> window_;
};

}  // namespace weft::test
