// Accesses to a window, in bytes: their checks, and the choice between the two paths.

#pragma once

#include "weft/device/signals.cuh"
#include "weft/device/transfers.cuh"

namespace weft::device::detail {

// Where an access goes.
struct Place {
  __device__ __forceinline__ bool is_mapped() const { return region.memory != nullptr; }
  __device__ __forceinline__ u8* address() const { return region.memory + offset_bytes; }
  __device__ __forceinline__ u64 head() const { return head_of(call, rank, window); }

  Endpoint* endpoint;
  abi::Region region;
  Call call;
  int rank;
  u32 window;
  u64 offset_bytes;
};

// ---- Checks

constexpr u64 kTooLarge = ~0ULL;

__device__ __forceinline__ u64 saturating_product(u64 first, u64 second) {
  return __umul64hi(first, second) != 0 ? kTooLarge : first * second;
}

// Checks all arguments of an access to `count` elements, and reports the first bad one. An atomic or a wait
// needs its element aligned; the target checks that where the region is not mapped.
template <class T, bool kNeedsAlignment = false>
__device__ __forceinline__ bool find_place(const abi::WindowHandle& window, Call call, Rank target,
                                           u64 offset, u64 count, const Signal::Change& change,
                                           Place& place) {
  const abi::TeamHandle& team = window.team;
  Objection objection;
  if (objection.check_version(team) && objection.check_rank(team, target.value)) {
    place = {team.endpoint,     window.regions[target.value], call, target.value, window.number,
             offset * sizeof(T)};
    const u64 size = place.region.size_bytes / sizeof(T);
    if (offset > size || count > size - offset) {
      objection.raise(Cause::kOutOfBounds, saturating_product(offset, sizeof(T)),
                      saturating_product(count, sizeof(T)), place.region.size_bytes);
    } else if (kNeedsAlignment && address_of(place.region.memory) % sizeof(T) != 0) {
      objection.raise(Cause::kMisaligned, place.offset_bytes, sizeof(T), place.region.size_bytes);
    } else if (objection.check_change(team, change)) {
      return true;
    }
  }
  return objection.report(team, call, target.value, window.number);
}

// ---- Accesses. They check nothing, and synchronise the group before and after.

// The signal of a put whose data the group has written or requested. It follows the data into the queue.
template <class Group>
__device__ __forceinline__ bool signal_after(const Group& group, const Place& place,
                                             const Signal::Change& change) {
  u64* signals = place.is_mapped() ? place.region.signals : nullptr;
  const bool leads = rank_in(group) == 0;
  if (leads && place.is_mapped()) {
    release_to(place.region);
  }
  if (signals == nullptr) {
    return agree(group, place.endpoint,
                 !leads || request_change(place.endpoint, place.call, place.rank, change));
  }
  if (leads) {
    update_signal(signals + change.index, change.kind, change.value);
  }
  group.sync();
  return true;
}

template <class Group>
__device__ __forceinline__ bool transfer_queued(const Group& group, const Place& place, Direction direction,
                                                Completion completion, const u8* local, u64 size_bytes) {
  const u64 head = place.head() | choose_operation(place.region, direction, completion, local, size_bytes);
  return agree(group, place.endpoint,
               transfer(place.endpoint, head, place.offset_bytes, const_cast<u8*>(local), size_bytes,
                        rank_in(group), size_of(group)));
}

template <class Group>
__device__ __forceinline__ bool put_bytes(const Group& group, const Place& place, const u8* source,
                                          u64 size_bytes, const Signal::Change& change = {},
                                          Completion completion = Completion::kOnReturn) {
  const bool has_signal = change.kind != abi::Change::kNone;
  group.sync();
  if (place.is_mapped()) {
    copy(place.address(), source, size_bytes, rank_in(group), size_of(group));
    group.sync();
  } else {
    // The signal's fence. A larger put makes one for its payload, and one after a request would wait for the
    // link.
    if (has_signal && size_bytes <= sizeof(u64) && rank_in(group) == 0) {
      fence_system();
    }
    if (!transfer_queued(group, place, Direction::kPut, completion, source, size_bytes)) {
      return false;
    }
  }
  return !has_signal || signal_after(group, place, change);
}

template <class Group>
__device__ __forceinline__ bool get_bytes(const Group& group, const Place& place, u8* destination,
                                          u64 size_bytes, Completion completion = Completion::kOnReturn) {
  group.sync();
  if (!place.is_mapped()) {
    return transfer_queued(group, place, Direction::kGet, completion, destination, size_bytes);
  }
  copy(destination, place.address(), size_bytes, rank_in(group), size_of(group));
  group.sync();
  return true;
}

// ---- Single elements. They stay in registers, so the kernel needs no stack.

template <class T>
struct Words {
  static constexpr u32 kCount = (sizeof(T) + sizeof(u64) - 1) / sizeof(u64);
  // Each word of a larger element would cost more than its place on the stack.
  static constexpr bool kAreFew = kCount <= 4;

  __device__ __forceinline__ static u32 size_bytes_of(u32 word) {
    return least(sizeof(u64), sizeof(T) - word * sizeof(u64));
  }

  u64 bits[kCount] = {};
};

// One of more than a word is not indivisible anyway, and the compiler knows its widest access.
template <class T>
__device__ __forceinline__ bool can_assign(const Place& place) {
  return sizeof(T) > sizeof(u64) && place.is_mapped() && address_of(place.address()) % alignof(T) == 0;
}

template <class T>
__device__ __forceinline__ bool put_words(const Place& place, const T& value) {
  Words<T> words;
  memcpy(words.bits, &value, sizeof(T));
  bool is_ok = true;
#pragma unroll
  for (u32 word = 0; word < Words<T>::kCount; ++word) {
    const u32 size_bytes = Words<T>::size_bytes_of(word);
    if (place.is_mapped()) {
      store_value(place.address() + word * sizeof(u64), words.bits[word], size_bytes);
    } else {
      const u64 head = place.head() | operation(Kind::kPutValue, size_bytes);
      is_ok &=
          request(place.endpoint, head, place.offset_bytes + word * sizeof(u64), words.bits[word], 0).is_ok;
    }
  }
  return is_ok;
}

// One request for both, as each takes a microsecond to write and would reach the target by itself.
__device__ __forceinline__ bool request_value_and_signal(const Place& place, u64 bits, u32 size_bytes,
                                                         const Signal::Change& change) {
  const u32 detail = size_bytes | static_cast<u32>(change.kind) << abi::kSignalChangeShift;
  const u64 offset = place.offset_bytes | u64{change.index} << abi::kSignalIndexShift;
  const u64 head = place.head() | operation(Kind::kPutValueAndSignal, detail);
  return request(place.endpoint, head, offset, bits, change.value).is_ok;
}

template <class T>
__device__ __forceinline__ bool put_element(const Place& place, const T& value,
                                            const Signal::Change& change) {
  if constexpr (Words<T>::kAreFew) {
    const bool has_signal = change.kind != abi::Change::kNone;
    if (has_signal && !place.is_mapped()) {
      fence_system();  // as in put_bytes
      if constexpr (Words<T>::kCount == 1) {
        if (place.offset_bytes >> abi::kSignalIndexShift == 0) {
          return request_value_and_signal(place, to_bits(value), sizeof(T), change);
        }
      }
    }
    if (can_assign<T>(place)) {
      fence_compiler();
      *reinterpret_cast<T*>(place.address()) = value;
      fence_compiler();
    } else if (!put_words(place, value)) {
      return false;
    }
    return !has_signal || signal_after(Alone{}, place, change);
  } else {
    return put_bytes(Alone{}, place, reinterpret_cast<const u8*>(&value), sizeof(T), change);
  }
}

template <class T>
__device__ __forceinline__ bool get_words(const Place& place, T& value) {
  Words<T> words;
  bool is_ok = true;
#pragma unroll
  for (u32 word = 0; word < Words<T>::kCount; ++word) {
    const u32 size_bytes = Words<T>::size_bytes_of(word);
    if (place.is_mapped()) {
      words.bits[word] = load_value(place.address() + word * sizeof(u64), size_bytes);
    } else {
      const u64 head = place.head() | operation(Kind::kGetValue, size_bytes, true);
      const Reply reply = request(place.endpoint, head, place.offset_bytes + word * sizeof(u64), 0, 0);
      words.bits[word] = reply.value;
      is_ok &= reply.is_ok;
    }
  }
  memcpy(&value, words.bits, sizeof(T));
  return is_ok;
}

template <class T>
__device__ __forceinline__ bool get_element(const Place& place, T& value) {
  if constexpr (Words<T>::kAreFew) {
    if (!can_assign<T>(place)) {
      return get_words(place, value);
    }
    fence_compiler();
    value = *reinterpret_cast<const T*>(place.address());
    fence_compiler();
    return true;
  } else {
    return get_bytes(Alone{}, place, reinterpret_cast<u8*>(&value), sizeof(T));
  }
}

}  // namespace weft::device::detail
