#pragma once

#include <algorithm>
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

// A simulated GPU takes a launch for each update, so tests repeat less where any rank has one.
inline Word repeats(Word on_host) {
  return any_rank_uses_a_gpu() ? on_host / 8 : on_host;
}

// A window on any kind of memory, in which every rank has the same number of zeroed bytes. Unless Weft
// allocates them, they are in receive_memory(). The tests keep an origin's buffers in send_memory().
class Arena {
 public:
  Arena(const Team& team, Memory memory, std::size_t size_bytes, const WindowOptions& options = {})
      : is_allocated_(memory == Memory::kAllocated),
        storage_(to_receive(std::vector<std::byte>(is_allocated_ ? 0 : size_bytes + kAlignment))),
        local_(aligned_part(is_allocated_ ? 0 : size_bytes)),
        starts_(static_cast<std::size_t>(team.size())),
        window_(is_allocated_                   ? Window<std::byte>::allocate(team, size_bytes, options)
                : memory == Memory::kRegistered ? Window<std::byte>::register_memory(team, local_, options)
                                                : Window<std::byte>::dynamic(team, options)) {
    if (is_allocated_) {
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
  // A copy of this rank's elements.
  template <class T = std::byte>
  std::vector<T> read(std::size_t first = 0, std::size_t count = SIZE_MAX) const {
    std::vector<T> values(std::min(count, local_.size() / sizeof(T) - first));
    const std::span<std::byte> bytes = std::as_writable_bytes(std::span(values));
    if (is_allocated_) {
      std::copy_n(local_.data() + first * sizeof(T), bytes.size(), bytes.data());
    } else {
      storage_.bytes().read(padding_bytes() + first * sizeof(T), bytes);
    }
    return values;
  }
  Word first_word() const { return read<Word>(0, 1)[0]; }
  void set_first_word(Word value) const {
    if (is_allocated_) {
      std::memcpy(local_.data(), &value, sizeof(value));
    } else {
      storage_.bytes().write(padding_bytes(), std::as_bytes(std::span(&value, 1)));
    }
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
  static constexpr std::size_t kAlignment = 64;

  std::size_t padding_bytes() const {
    return -reinterpret_cast<std::uintptr_t>(storage_.data()) % kAlignment;
  }
  std::span<std::byte> aligned_part(std::size_t size_bytes) const {
    return {size_bytes == 0 ? storage_.data() : storage_.data() + padding_bytes(), size_bytes};
  }

  void share_start(const Team& team, std::size_t start) {
    const auto starts = Window<std::size_t>::register_memory(team, starts_);
    for (int rank = 0; rank < team.size(); ++rank) {
      starts.put({Rank{rank}, static_cast<std::size_t>(team.rank().value)}, std::span(&start, 1));
    }
    starts.free();
  }

  bool is_allocated_;
  Placed<std::byte> storage_;
  std::span<std::byte> local_;
  std::vector<std::size_t> starts_;
  Window<std::byte> window_;
};

}  // namespace weft::test
