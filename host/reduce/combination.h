#pragma once

#include <string>

#include "host/base/status.h"
#include "host/reduce/reduction.h"

namespace weft {

// An operator of the program's, on packed elements in host memory.
class UserOperator {
 public:
  UserOperator(std::size_t element_bytes, bool commutes)
      : element_bytes_(element_bytes), commutes_(commutes) {}
  UserOperator(const UserOperator&) = delete;
  UserOperator& operator=(const UserOperator&) = delete;
  virtual ~UserOperator() = default;

  std::size_t element_bytes() const { return element_bytes_; }
  bool commutes() const { return commutes_; }
  // right[i] = left[i] op right[i]. The two do not overlap.
  virtual Status apply(const std::byte* left, std::byte* right, std::size_t count) = 0;

 private:
  std::size_t element_bytes_;
  bool commutes_;
};

// How a collective combines its operands.
struct Combination {
  Reduction reduction;  // its type is kFloat for a narrow one
  NarrowFloat narrow = NarrowFloat::kNone;
  bool averages = false;         // the sum is divided by the number of inputs
  UserOperator* user = nullptr;  // takes the place of all the above

  // Whether one of the CPU's or the GPU's loops does all of it.
  bool is_plain() const { return narrow == NarrowFloat::kNone && !averages && user == nullptr; }
  bool commutes() const { return user == nullptr || user->commutes(); }
  std::size_t element_bytes() const {
    if (user != nullptr) {
      return user->element_bytes();
    }
    return narrow == NarrowFloat::kNone ? size_of(reduction.type) : size_of(narrow);
  }
  std::string_view type_name() const;
  std::string_view operator_name() const;
};

bool is_defined(const Combination& combination);

}  // namespace weft
