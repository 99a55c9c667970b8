#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace weft::proxy {

// A queue of plain values that lie side by side. It allocates only to grow beyond all that it has been.
template <class T>
class Fifo {
 public:
  bool empty() const { return begin_ == end_; }
  std::size_t size() const { return end_ - begin_; }
  T& front() { return slots_[begin_]; }
  T& back() { return slots_[end_ - 1]; }
  // Valid until the next push.
  std::span<const T> all() const { return {slots_.data() + begin_, size()}; }

  // Gives the place of `count` new elements.
  T* extend(std::size_t count) {
    if (end_ + count > slots_.size()) [[unlikely]] {
      make_room(count);
    }
    end_ += count;
    return slots_.data() + end_ - count;
  }
  void push(const T& value) { *extend(1) = value; }
  void push_all(std::span<const T> values) { std::copy(values.begin(), values.end(), extend(values.size())); }

  void pop(std::size_t count = 1) {
    begin_ += count;
    if (empty()) {
      begin_ = end_ = 0;
    }
  }

 private:
  // It leaves half the slots free, so an element is moved once on average.
  [[gnu::noinline]] void make_room(std::size_t count) {
    if (begin_ != 0) {
      std::copy(slots_.data() + begin_, slots_.data() + end_, slots_.data());
      end_ -= begin_;
      begin_ = 0;
    }
    slots_.resize(std::max(slots_.size(), 2 * (end_ + count)));
  }

  std::vector<T> slots_;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace weft::proxy
