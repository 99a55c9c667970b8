#pragma once

#include <deque>

#include "host/base/intrusive_list.h"

namespace weft::ucx {

// Owns list nodes and hands them out again as they were left, so that their buffers are reused too.
template <class T>
class Pool {
 public:
  T& take() {
    T* spare = spares_.first();
    if (spare == nullptr) {
      return all_.emplace_back();
    }
    spare->unlink();
    return *spare;
  }

  void give_back(T& node) {
    node.unlink();
    spares_.push_back(node);
  }

 private:
  std::deque<T> all_;
  IntrusiveList<T> spares_;
};

}  // namespace weft::ucx
