#pragma once

#include <deque>
#include <vector>

namespace weft::ucx {

// Owns list nodes and hands them out again as they were left, so that their buffers are reused too. The last
// to come back goes out first: it is still in the cache, and the others' buffers do not grow.
template <class T>
class Pool {
 public:
  T& take() {
    if (spares_.empty()) {
      return all_.emplace_back();
    }
    T& spare = *spares_.back();
    spares_.pop_back();
    return spare;
  }

  void give_back(T& node) {
    node.unlink();
    spares_.push_back(&node);
  }

 private:
  std::deque<T> all_;
  std::vector<T*> spares_;
};

}  // namespace weft::ucx
