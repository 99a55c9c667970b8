// What kernels take by value, and the calls on it. The host gets these from weft/kernels.h.
//
// A call that takes a `group` is made by all threads of that cooperative group (a tile, a warp, a block or a
// grid) with the same arguments. It synchronises them before it reads local data and after it has written
// any.
//
// No call traps. One that gives false has met a failure, which ends all waits of the team in every rank, and
// which the host reports.

#pragma once

#include "weft/device/abi.h"
#include "weft/rank.h"

#ifdef __CUDACC__
#define WEFT_HOST_DEVICE __host__ __device__
#else
#define WEFT_HOST_DEVICE
#endif

namespace weft::device {

using Size = decltype(sizeof(0));
using Compare = abi::Compare;

namespace detail {
struct Access;
}

// Elements in any memory that the kernel reaches.
template <class T>
class Span {
 public:
  Span() = default;
  WEFT_HOST_DEVICE Span(T* data, Size size) : data_(data), size_(size) {}
  // To constant elements: arrays convert in no other way.
  template <class Other, class = decltype(static_cast<T (*)[1]>(static_cast<Other (*)[1]>(nullptr)))>
  WEFT_HOST_DEVICE Span(Span<Other> other) : data_(other.data()), size_(other.size()) {}

  WEFT_HOST_DEVICE T* data() const { return data_; }
  WEFT_HOST_DEVICE Size size() const { return size_; }
  WEFT_HOST_DEVICE T& operator[](Size index) const { return data_[index]; }
  WEFT_HOST_DEVICE Span subspan(Size first, Size count) const { return {data_ + first, count}; }

 private:
  T* data_ = nullptr;
  Size size_ = 0;
};

// `count` runs of `run` elements. The strides are from the start of one run to that of the next.
struct Strides {
  Size count = 0;
  Size run = 1;
  Size local_stride = 1;
  Size remote_stride = 1;
};

enum class Op : abi::u8 { kSum, kProduct, kMin, kMax, kBitwiseAnd, kBitwiseOr, kBitwiseXor };

// One of a team's 64-bit signals. Every rank has its own, on its GPU, which starts at 0.
class Signal {
 public:
  struct Change {
    abi::Change kind = abi::Change::kNone;
    abi::u32 index = 0;
    abi::u64 value = 0;
  };

  WEFT_HOST_DEVICE Change set(abi::u64 value) const { return {abi::Change::kSet, index_, value}; }
  WEFT_HOST_DEVICE Change add(abi::u64 value) const { return {abi::Change::kAdd, index_, value}; }

#ifdef __CUDACC__
  // These are about this rank's signal. Whoever sees a value also sees the data of the puts that made it.
  __device__ abi::u64 read() const;
  __device__ bool test(Compare compare, abi::u64 value) const;
  [[nodiscard]] __device__ bool wait_until(Compare compare, abi::u64 value) const;
  [[nodiscard]] __device__ bool wait_at_least(abi::u64 value) const;
  template <class Group>
  [[nodiscard]] __device__ bool wait_until(const Group& group, Compare compare, abi::u64 value) const;
  template <class Group>
  [[nodiscard]] __device__ bool wait_at_least(const Group& group, abi::u64 value) const;
#endif

 private:
  friend struct detail::Access;

  abi::TeamHandle team_{};
  abi::u32 index_ = 0;
};

// Consecutive signals.
class Signals {
 public:
  static constexpr int kNone = -1;

#ifdef __CUDACC__
  __device__ bool test_all(Compare compare, abi::u64 value) const;
  [[nodiscard]] __device__ bool wait_all(Compare compare, abi::u64 value) const;
  template <class Group>
  [[nodiscard]] __device__ bool wait_all(const Group& group, Compare compare, abi::u64 value) const;
  // Both give the place among these of a signal that satisfies the comparison. They pass over those whose
  // entry in `skipped` is true. A wait gives kNone for a failure, and at once if it has no signal to wait
  // for.
  __device__ int test_any(Compare compare, abi::u64 value, const bool* skipped = nullptr) const;
  [[nodiscard]] __device__ int wait_any(Compare compare, abi::u64 value, const bool* skipped = nullptr) const;
#endif

 private:
  friend struct detail::Access;

  abi::TeamHandle team_{};
  abi::u32 first_ = 0;
  abi::u32 count_ = 0;
};

// The ranks whose kernels communicate.
class Team {
 public:
  WEFT_HOST_DEVICE Rank rank() const { return {handle_.rank}; }
  WEFT_HOST_DEVICE int size() const { return handle_.size; }
  WEFT_HOST_DEVICE Signal signal(abi::u32 index) const;
  WEFT_HOST_DEVICE Signals signals(abi::u32 first, abi::u32 count) const;

#ifdef __CUDACC__
  // Changes a rank's signal, with no data.
  __device__ bool notify(Rank target, Signal::Change change) const;

  // These two cover the earlier calls, on all the team's windows, of the caller or its group and of the
  // threads that it has synchronised with. After a fence they take effect before later calls at each rank.
  __device__ bool fence() const;
  template <class Group>
  __device__ bool fence(const Group& group) const;
  // Waits until they have taken effect, there and here.
  __device__ bool quiet() const;
  template <class Group>
  __device__ bool quiet(const Group& group) const;

  __device__ bool has_failed() const;

  // ---- Collectives. One group of each rank calls them, in the same order. Buffers need no window.

  // It includes a quiet.
  template <class Group>
  [[nodiscard]] __device__ bool barrier(const Group& group) const;
  template <class Group, class T>
  [[nodiscard]] __device__ bool broadcast(const Group& group, Span<T> data, Rank root) const;
  // In place. Every rank gets the same bits.
  template <class Group, class T>
  [[nodiscard]] __device__ bool allreduce(const Group& group, Span<T> data, Op op) const;
#endif

 private:
  friend struct detail::Access;

  abi::TeamHandle handle_{};
};

// One region of memory in each rank of a team. Offsets and sizes count elements.
template <class T>
class Window {
 public:
  using Source = Span<const T>;

  WEFT_HOST_DEVICE Team team() const;
  template <class Other>
  WEFT_HOST_DEVICE Window<Other> as() const;

#ifdef __CUDACC__
  __device__ Size size(Rank owner) const;
  // A rank's region if loads and stores reach it, else null.
  __device__ T* pointer(Rank owner) const;
  __device__ Span<T> local() const;

  // ---- Puts. The source is free on return; after a start_ call, at the next quiet.

  __device__ bool put_value(Rank target, Size offset, T value, Signal::Change change = {}) const;
  __device__ bool put(Rank target, Size offset, Source source) const;
  __device__ bool start_put(Rank target, Size offset, Source source) const;
  __device__ bool put_strided(Rank target, Size offset, const T* source, Strides strides) const;
  // The signal changes once the data is there.
  __device__ bool put_signal(Rank target, Size offset, Source source, Signal::Change change) const;
  __device__ bool start_put_signal(Rank target, Size offset, Source source, Signal::Change change) const;

  template <class Group>
  __device__ bool put(const Group& group, Rank target, Size offset, Source source) const;
  template <class Group>
  __device__ bool start_put(const Group& group, Rank target, Size offset, Source source) const;
  template <class Group>
  __device__ bool put_strided(const Group& group, Rank target, Size offset, const T* source,
                              Strides strides) const;
  template <class Group>
  __device__ bool put_signal(const Group& group, Rank target, Size offset, Source source,
                             Signal::Change change) const;
  template <class Group>
  __device__ bool start_put_signal(const Group& group, Rank target, Size offset, Source source,
                                   Signal::Change change) const;

  // ---- Gets. The destination is filled on return; after a start_ call, at the next quiet.

  // Zero after a failure.
  __device__ T get_value(Rank target, Size offset) const;
  __device__ bool get(Rank target, Size offset, Span<T> destination) const;
  __device__ bool start_get(Rank target, Size offset, Span<T> destination) const;
  __device__ bool get_strided(Rank target, Size offset, T* destination, Strides strides) const;

  template <class Group>
  __device__ bool get(const Group& group, Rank target, Size offset, Span<T> destination) const;
  template <class Group>
  __device__ bool start_get(const Group& group, Rank target, Size offset, Span<T> destination) const;
  template <class Group>
  __device__ bool get_strided(const Group& group, Rank target, Size offset, T* destination,
                              Strides strides) const;

  // ---- Atomics on elements of 4 or 8 bytes; the bitwise ones on integers only. They are atomic against the
  // host's, and one thread's on one element take effect in order. Those that fetch give zero after a failure.

  __device__ bool add(Rank target, Size offset, T operand) const;
  __device__ bool bitwise_and(Rank target, Size offset, T operand) const;
  __device__ bool bitwise_or(Rank target, Size offset, T operand) const;
  __device__ bool bitwise_xor(Rank target, Size offset, T operand) const;
  __device__ T fetch(Rank target, Size offset) const;
  __device__ T fetch_add(Rank target, Size offset, T operand) const;
  __device__ T fetch_and(Rank target, Size offset, T operand) const;
  __device__ T fetch_or(Rank target, Size offset, T operand) const;
  __device__ T fetch_xor(Rank target, Size offset, T operand) const;
  __device__ T swap(Rank target, Size offset, T desired) const;
  __device__ T compare_and_swap(Rank target, Size offset, T expected, T desired) const;

  // Waits for an integer of this rank's region, which a single value or an atomic writes.
  [[nodiscard]] __device__ bool wait_until(Size offset, Compare compare, T value) const;
#endif

 private:
  friend struct detail::Access;

  abi::WindowHandle handle_{};
};

// Sends requests to a host handler that takes these parameters. A weft::Medium is given as Span<const T>.
template <class... Parameters>
class Handler {
 public:
#ifdef __CUDACC__
  // All values are free on return.
  template <class... Values>
  __device__ bool send(Rank target, const Values&... values) const;
#endif

 private:
  friend struct detail::Access;

  abi::TeamHandle team_{};
  abi::u32 number_ = 0;
};

namespace detail {

struct Access {
  WEFT_HOST_DEVICE static Team team(const abi::TeamHandle& handle) {
    Team made;
    made.handle_ = handle;
    return made;
  }
  template <class T>
  WEFT_HOST_DEVICE static Window<T> window(const abi::WindowHandle& handle) {
    Window<T> made;
    made.handle_ = handle;
    return made;
  }
  WEFT_HOST_DEVICE static Signal signal(const abi::TeamHandle& team, abi::u32 index) {
    Signal made;
    made.team_ = team;
    made.index_ = index;
    return made;
  }
  WEFT_HOST_DEVICE static Signals signals(const abi::TeamHandle& team, abi::u32 first, abi::u32 count) {
    Signals made;
    made.team_ = team;
    made.first_ = first;
    made.count_ = count;
    return made;
  }
  template <class... Parameters>
  WEFT_HOST_DEVICE static Handler<Parameters...> handler(const abi::TeamHandle& team, abi::u32 number) {
    Handler<Parameters...> made;
    made.team_ = team;
    made.number_ = number;
    return made;
  }
};

}  // namespace detail

WEFT_HOST_DEVICE inline Signal Team::signal(abi::u32 index) const {
  return detail::Access::signal(handle_, index);
}

WEFT_HOST_DEVICE inline Signals Team::signals(abi::u32 first, abi::u32 count) const {
  return detail::Access::signals(handle_, first, count);
}

template <class T>
WEFT_HOST_DEVICE Team Window<T>::team() const {
  return detail::Access::team(handle_.team);
}

template <class T>
template <class Other>
WEFT_HOST_DEVICE Window<Other> Window<T>::as() const {
  return detail::Access::window<Other>(handle_);
}

}  // namespace weft::device
