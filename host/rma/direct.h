#pragma once

#include <cstring>

#include "host/base/cpu.h"
#include "host/kernels/kernels.h"
#include "host/rma/atomics.h"
#include "host/rma/epochs.h"
#include "host/rma/window.h"

namespace weft::rma {

// Contiguous accesses to one rank's mapped region, which cost less than describing them to the general path
// would. The rank is valid, and the origin's memory is on the host. A call gives false, with nothing done, if
// the access is wrong or needs more than loads and stores: the window's own calls then say or do what. None
// waits for a peer or makes progress.
class Direct {
 public:
  Direct() = default;
  // It lasts as long as the window.
  Direct(const Window& window, int rank)
      : core_(&window.core_), epochs_(window.epochs_.get()), region_(&core_->region(rank)), rank_(rank) {}

  [[gnu::always_inline]] bool try_put(const void* source, std::int64_t offset, std::size_t size_bytes) const {
    std::byte* const place = reach(offset, size_bytes);
    if (place == nullptr || size_bytes >= kLeastChosenBytes) [[unlikely]] {
      return false;
    }
    core_->note_unflushed(Core::kStores);
    move_bytes(place, static_cast<const std::byte*>(source), size_bytes);
    return true;
  }

  [[gnu::always_inline]] bool try_get(void* destination, std::int64_t offset, std::size_t size_bytes) const {
    const std::byte* const place = reach(offset, size_bytes);
    if (place == nullptr) [[unlikely]] {
      return false;
    }
    core_->note_unflushed(Core::kLoads);
    move_bytes(static_cast<std::byte*>(destination), place, size_bytes);
    return true;
  }

  // Any atomic effect. Either pointer is null if the effect has no use for it.
  bool try_update(const Effect& effect, const std::byte* operand, std::byte* previous, std::int64_t offset,
                  std::size_t size_bytes) const {
    std::byte* const place = reach(offset, size_bytes);
    if (place == nullptr || size_bytes > kMostPortionBytes || !check_atomic(effect, size_bytes).ok()) {
      return false;
    }
    core_->note_unflushed(Core::kStores);
    apply_atomically(*region_->control, effect, Buffer{place, size_bytes},
                     {0, size_bytes, operand, previous});
    return true;
  }

  // The same for whole elements and an operator, with no result.
  bool try_reduce(Reduction reduction, const std::byte* operand, std::int64_t offset,
                  std::size_t size_bytes) const {
    std::byte* const place = reach(offset, size_bytes);
    if (place == nullptr || size_bytes > kMostPortionBytes) {
      return false;
    }
    core_->note_unflushed(Core::kStores);
    return try_reduce_atomically(*region_->control, reduction, {place, size_bytes}, operand);
  }

  // These two take one integer of 4 or 8 bytes.
  [[gnu::always_inline]] bool try_fetch_and_add(const void* operand, void* previous, std::int64_t offset,
                                                std::size_t size_bytes) const {
    return try_update_word(offset, size_bytes, previous, [=]<class Word>(std::atomic_ref<Word> word) {
      return word.fetch_add(word_at<Word>(operand));
    });
  }
  [[gnu::always_inline]] bool try_compare_and_swap(const void* expected, const void* desired, void* previous,
                                                   std::int64_t offset, std::size_t size_bytes) const {
    return try_update_word(offset, size_bytes, previous, [=]<class Word>(std::atomic_ref<Word> word) {
      auto before = word_at<Word>(expected);
      word.compare_exchange_strong(before, word_at<Word>(desired));
      return before;
    });
  }

  // It leaves a flush to the window now and then, since a program may spin on it and needs progress.
  [[gnu::always_inline]] bool try_flush() const {
    if (!region_->is_plain || !epochs_->has_lock(rank_) || core_->lane().saw_departure() ||
        !core_->may_skip_progress()) [[unlikely]] {
      return false;
    }
    core_->fence_accesses();
    return true;
  }

 private:
  [[gnu::always_inline]] std::byte* reach(std::int64_t offset, std::size_t size_bytes) const {
    std::int64_t start = 0;
    std::size_t end = 0;
    if (!region_->is_plain || !epochs_->has_admitted(rank_) || size_bytes == 0 ||
        __builtin_mul_overflow(offset, static_cast<std::int64_t>(region_->unit_bytes), &start) ||
        __builtin_add_overflow(static_cast<std::size_t>(start), size_bytes, &end) ||
        end > region_->size_bytes || region_->is_closed() || core_->lane().saw_departure() ||
        core_->lane().observer().is_on()) [[unlikely]] {
      return nullptr;
    }
    return region_->memory + start;
  }

  template <class Word>
  static Word word_at(const void* address) {
    return read_as<Word>(Buffer::host(address, sizeof(Word)).bytes());
  }

  // `change` takes the word, and gives what it was.
  template <class Change>
  [[gnu::always_inline]] bool try_update_word(std::int64_t offset, std::size_t size_bytes, void* previous,
                                              Change change) const {
    std::byte* const place = reach(offset, size_bytes);
    if (place == nullptr || (size_bytes != 8 && size_bytes != 4) ||
        (reinterpret_cast<std::uintptr_t>(place) & (size_bytes - 1)) != 0 ||
        !claim_word(*region_->control, place, static_cast<std::int64_t>(size_bytes))) [[unlikely]] {
      return false;
    }
    core_->note_unflushed(kAtomicsAreFences ? Core::kLoads : Core::kStores);
    const auto update = [&]<class Word>(Word* word) {
      const Word before = change(std::atomic_ref(*word));
      std::memcpy(previous, &before, sizeof(Word));
    };
    size_bytes == 8 ? update(reinterpret_cast<std::uint64_t*>(place))
                    : update(reinterpret_cast<std::uint32_t*>(place));
    return true;
  }

  Core* core_ = nullptr;
  const Epochs* epochs_ = nullptr;
  const Region* region_ = nullptr;
  int rank_ = 0;
};

}  // namespace weft::rma
