#pragma once

#include <iterator>
#include <memory>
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

  // The object is as its last user left it.
  Key add() {
    if (free_.empty()) [[unlikely]] {
      grow();
    }
    const std::uint32_t index = free_.back();
    free_.pop_back();
    Slot& slot = slots_[index];
    slot.generation = (slot.generation + 1) % (1U << kGenerationBits);
    slot.id = (kDynamicMark << kGenerationBits | slot.generation) << kIndexBits | index;
    return {slot.id};
  }

  Object* find(Key key) const {
    const std::size_t index = index_of(key);
    return index < slots_.size() && slots_[index].id == key.id ? slots_[index].object.get() : nullptr;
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
    free_.push_back(index_of(key));
  }

 private:
  static constexpr std::uint64_t kNoId = 1U << 30;  // no handle has this id
  static constexpr std::uint32_t kMaxSlots = 1U << kIndexBits;

  // A power of two in size, so that a look-up multiplies nothing.
  struct alignas(32) Slot {
    std::uint64_t id = kNoId;
    // Kinds start apart, so that a handle of one kind rarely passes for another where all are ints.
    std::uint32_t generation = static_cast<std::uint32_t>(kKind) * 11;
    std::unique_ptr<Object> object;
  };

  static std::uint32_t index_of(Key key) { return key.id % kMaxSlots; }

  [[gnu::noinline]] void grow() {
    if (slots_.size() == kMaxSlots) {
      reject(ErrorClass::kNoMem, "the program holds ", kMaxSlots,
             " handles of this kind, which is the limit");
    }
    slots_.push_back({.object = std::make_unique<Object>()});
    free_.push_back(static_cast<std::uint32_t>(slots_.size() - 1));
  }

  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_;
};

}  // namespace weft::mpi
