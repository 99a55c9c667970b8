#pragma once

// The arrays that the completion calls take.

#include <cstring>

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

// Unlike an Array, it calls nothing for an element, which would cost more than completing the request. That
// works because ABIs differ here only in the width of a handle and the spelling of MPI_REQUEST_NULL.
class Requests {
 public:
  Requests(void* elements, Integer size, bool are_pointers, std::uintptr_t null_bits)
      : elements_(elements), size_(size), are_pointers_(are_pointers), null_bits_(null_bits) {}

  Integer size() const { return size_; }

  RequestHandle operator[](Integer index) const {
    const std::uintptr_t bits = are_pointers_ ? load<std::uintptr_t>(index) : load<std::uint32_t>(index);
    if (is_dynamic(bits)) [[likely]] {
      return {bits};
    }
    return bits == null_bits_ ? predefined::kRequestNull : RequestHandle::wild(bits);
  }

  void set_null(Integer index) const {
    are_pointers_ ? store_null<std::uintptr_t>(index) : store_null<std::uint32_t>(index);
  }

  // For a loop that has looked at the width once.
  bool are_pointers() const { return are_pointers_; }
  template <class Bits>
  Bits load(Integer index) const {
    Bits bits = 0;
    std::memcpy(&bits, static_cast<const Bits*>(elements_) + index, sizeof(bits));
    return bits;
  }
  template <class Bits>
  void store_null(Integer index) const {
    const auto bits = static_cast<Bits>(null_bits_);
    std::memcpy(static_cast<Bits*>(elements_) + index, &bits, sizeof(bits));
  }

 private:
  void* elements_;
  Integer size_;
  bool are_pointers_;
  std::uintptr_t null_bits_;
};

// `targets` is null for MPI_STATUSES_IGNORE.
struct Statuses {
  void* targets = nullptr;
  void (*store)(void* targets, Integer index, const Receipt& status) = nullptr;
  void (*store_error)(void* targets, Integer index, ErrorClass error) = nullptr;

  bool are_wanted() const { return targets != nullptr; }
  void set(Integer index, const Receipt& status) const {
    if (are_wanted()) {
      store(targets, index, status);
    }
  }
  void set_error(Integer index, ErrorClass error) const {
    if (are_wanted()) {
      store_error(targets, index, error);
    }
  }
};

}  // namespace weft::mpi
