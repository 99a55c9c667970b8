#pragma once

#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "mpi_shim/rules/error.h"

namespace weft::mpi {

// The objects of one kind. They never move and are reused, so a warm table allocates nothing. A slot's
// generation changes with each reuse, which is how a stale handle is recognised.
template <Kind kKind, class Object>
class HandleTable {
 public:
  using Key = Handle<kKind>;

  HandleTable() : slots_(std::size(Predefined<kKind>::kNames)) {}

  Object& define(Key predefined) {
    Slot& slot = slots_[predefined.id];
    slot.id = predefined.id;
    slot.object = std::make_unique<Object>();
    return *slot.object;
  }

  struct Added {
    Key key;
    Object& object;  // as its last user left it
  };

  [[gnu::always_inline]] Added add_object() {
    if (!has_spare()) [[unlikely]] {
      grow();
    }
    return add_spare();
  }
  bool has_spare() const { return first_free_ != kNoSlot; }
  [[gnu::always_inline]] Added add_spare() {
    Slot& slot = slots_[first_free_];
    first_free_ = slot.next_free;
    slot.last_id = (slot.last_id + kMaxSlots) % (kMaxSlots << kGenerationBits);
    const Key key{kDynamicMark << kGenerationBits << kIndexBits | slot.last_id};
    slot.id = key.id;
    return {key, *slot.object};
  }
  [[gnu::always_inline]] Key add() { return add_object().key; }

  [[gnu::always_inline]] Object* find(Key key) const {
    const std::uint32_t index = index_of(key);
    if (index >= slot_count_ || slots_[index].id != key.id) [[unlikely]] {
      return nullptr;
    }
    if (slots_[index].object == nullptr) {
      __builtin_unreachable();
    }
    return slots_[index].object.get();
  }

  // `name` is that of the argument.
  Object& get(Key key, const char* name) const {
    Object* object = find(key);
    if (object == nullptr) [[unlikely]] {
      reject_handle(key, name);
    }
    return *object;
  }

  // For a handle that is known to be good, even if it has been revoked.
  Object& operator[](Key key) const { return *slots_[index_of(key)].object; }

  // The program may no longer use the handle. The object stays until it is recycled.
  void revoke(Key key) { slots_[index_of(key)].id = kNoId; }
  [[gnu::always_inline]] void recycle(Key key) {
    revoke(key);
    slots_[index_of(key)].next_free = std::exchange(first_free_, index_of(key));
  }

 private:
  static constexpr std::uint32_t kMaxSlots = 1U << kIndexBits;
  // No handle has this id. Even a program's undecoded bits could meet it only in the last slot of a full
  // table.
  static constexpr std::uint64_t kNoId = 1U << 30 | (kMaxSlots - 1);
  static constexpr std::uint32_t kNoSlot = kMaxSlots;

  // A power of two in size, so that a look-up multiplies nothing.
  struct alignas(32) Slot {
    std::uint64_t id = kNoId;
    std::uint32_t last_id = 0;  // its generation and index
    std::uint32_t next_free = kNoSlot;
    std::unique_ptr<Object> object;
  };

  static std::uint32_t index_of(Key key) { return key.id % kMaxSlots; }

  [[gnu::noinline]] void grow() {
    if (slots_.size() == kMaxSlots) {
      reject(ErrorClass::kNoMem, "the program holds ", kMaxSlots,
             " handles of this kind, which is the limit");
    }
    // Kinds start apart, so that a handle of one kind rarely passes for another where all are ints.
    constexpr std::uint32_t kFirstGeneration = static_cast<std::uint32_t>(kKind) * 11;
    slots_.push_back(
        {.last_id = kFirstGeneration << kIndexBits | slot_count_, .object = std::make_unique<Object>()});
    first_free_ = slot_count_++;
  }

  std::vector<Slot> slots_;
  std::uint32_t slot_count_ = static_cast<std::uint32_t>(slots_.size());
  std::uint32_t first_free_ = kNoSlot;
};

}  // namespace weft::mpi
