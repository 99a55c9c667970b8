// A window's puts and gets. These only turn elements into bytes.

#pragma once

#include "weft/device/access.cuh"
#include "weft/device/strided.cuh"

namespace weft::device {
namespace detail {

template <class T, class Group>
__device__ __forceinline__ bool put_span(const Group& group, const abi::WindowHandle& window, Rank target,
                                         Size offset, Span<const T> source, const Signal::Change& change,
                                         Completion completion) {
  Place place;
  return find_place<T>(window, Call::kPut, target, offset, source.size(), change, place) &&
         put_bytes(group, place, reinterpret_cast<const u8*>(source.data()), source.size() * sizeof(T),
                   change, completion);
}

template <class T, class Group>
__device__ __forceinline__ bool get_span(const Group& group, const abi::WindowHandle& window, Rank target,
                                         Size offset, Span<T> destination, Completion completion) {
  Place place;
  return find_place<T>(window, Call::kGet, target, offset, destination.size(), {}, place) &&
         get_bytes(group, place, reinterpret_cast<u8*>(destination.data()), destination.size() * sizeof(T),
                   completion);
}

// An empty one after a failure.
__device__ __forceinline__ abi::Region region_of(const abi::WindowHandle& window, Rank owner) {
  return check_rank(window.team, Call::kGet, owner.value) ? window.regions[owner.value] : abi::Region{};
}

}  // namespace detail

template <class T>
__device__ __forceinline__ Size Window<T>::size(Rank owner) const {
  return detail::region_of(handle_, owner).size_bytes / sizeof(T);
}

template <class T>
__device__ __forceinline__ T* Window<T>::pointer(Rank owner) const {
  return reinterpret_cast<T*>(detail::region_of(handle_, owner).memory);
}

template <class T>
__device__ __forceinline__ Span<T> Window<T>::local() const {
  const abi::Region region = detail::region_of(handle_, Rank{handle_.team.rank});
  return {reinterpret_cast<T*>(region.memory),
          region.memory != nullptr ? Size{region.size_bytes / sizeof(T)} : 0};
}

// ---- Puts

template <class T>
__device__ __forceinline__ bool Window<T>::put_value(Rank target, Size offset, T value,
                                                     Signal::Change change) const {
  detail::Place place;
  return detail::find_place<T>(handle_, detail::Call::kPut, target, offset, 1, change, place) &&
         detail::put_element(place, value, change);
}

template <class T>
template <class Group>
__device__ __forceinline__ bool Window<T>::put_signal(const Group& group, Rank target, Size offset,
                                                      Source source, Signal::Change change) const {
  return detail::put_span(group, handle_, target, offset, source, change, detail::Completion::kOnReturn);
}

template <class T>
template <class Group>
__device__ __forceinline__ bool Window<T>::start_put_signal(const Group& group, Rank target, Size offset,
                                                            Source source, Signal::Change change) const {
  return detail::put_span(group, handle_, target, offset, source, change, detail::Completion::kAtQuiet);
}

template <class T>
template <class Group>
__device__ __forceinline__ bool Window<T>::put(const Group& group, Rank target, Size offset,
                                               Source source) const {
  return put_signal(group, target, offset, source, {});
}

template <class T>
template <class Group>
__device__ __forceinline__ bool Window<T>::start_put(const Group& group, Rank target, Size offset,
                                                     Source source) const {
  return start_put_signal(group, target, offset, source, {});
}

template <class T>
template <class Group>
__device__ __forceinline__ bool Window<T>::put_strided(const Group& group, Rank target, Size offset,
                                                       const T* source, Strides strides) const {
  return detail::transfer_strided(group, handle_, detail::Direction::kPut, target, offset,
                                  const_cast<T*>(source), strides);
}

template <class T>
__device__ __forceinline__ bool Window<T>::put(Rank target, Size offset, Source source) const {
  return put(detail::Alone{}, target, offset, source);
}

template <class T>
__device__ __forceinline__ bool Window<T>::start_put(Rank target, Size offset, Source source) const {
  return start_put(detail::Alone{}, target, offset, source);
}

template <class T>
__device__ __forceinline__ bool Window<T>::put_strided(Rank target, Size offset, const T* source,
                                                       Strides strides) const {
  return put_strided(detail::Alone{}, target, offset, source, strides);
}

template <class T>
__device__ __forceinline__ bool Window<T>::put_signal(Rank target, Size offset, Source source,
                                                      Signal::Change change) const {
  return put_signal(detail::Alone{}, target, offset, source, change);
}

template <class T>
__device__ __forceinline__ bool Window<T>::start_put_signal(Rank target, Size offset, Source source,
                                                            Signal::Change change) const {
  return start_put_signal(detail::Alone{}, target, offset, source, change);
}

// ---- Gets

template <class T>
__device__ __forceinline__ T Window<T>::get_value(Rank target, Size offset) const {
  detail::Place place;
  T value{};
  const bool is_ok = detail::find_place<T>(handle_, detail::Call::kGet, target, offset, 1, {}, place) &&
                     detail::get_element(place, value);
  return is_ok ? value : T{};
}

template <class T>
template <class Group>
__device__ __forceinline__ bool Window<T>::get(const Group& group, Rank target, Size offset,
                                               Span<T> destination) const {
  return detail::get_span(group, handle_, target, offset, destination, detail::Completion::kOnReturn);
}

template <class T>
template <class Group>
__device__ __forceinline__ bool Window<T>::start_get(const Group& group, Rank target, Size offset,
                                                     Span<T> destination) const {
  return detail::get_span(group, handle_, target, offset, destination, detail::Completion::kAtQuiet);
}

template <class T>
template <class Group>
__device__ __forceinline__ bool Window<T>::get_strided(const Group& group, Rank target, Size offset,
                                                       T* destination, Strides strides) const {
  return detail::transfer_strided(group, handle_, detail::Direction::kGet, target, offset, destination,
                                  strides);
}

template <class T>
__device__ __forceinline__ bool Window<T>::get(Rank target, Size offset, Span<T> destination) const {
  return get(detail::Alone{}, target, offset, destination);
}

template <class T>
__device__ __forceinline__ bool Window<T>::start_get(Rank target, Size offset, Span<T> destination) const {
  return start_get(detail::Alone{}, target, offset, destination);
}

template <class T>
__device__ __forceinline__ bool Window<T>::get_strided(Rank target, Size offset, T* destination,
                                                       Strides strides) const {
  return get_strided(detail::Alone{}, target, offset, destination, strides);
}

}  // namespace weft::device
