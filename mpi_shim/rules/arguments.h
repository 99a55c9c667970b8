#pragma once

// The forms in which the rules see arguments. Scalars are Integers and Handles, by reference if they are
// outputs.

#include <optional>
#include <string_view>

#include "mpi_shim/names.h"

namespace weft::mpi {

// MPI_IN_PLACE.
inline void* in_place() {
  return reinterpret_cast<void*>(std::numeric_limits<std::uintptr_t>::max());
}

// Whether a call came through the function whose name ends in _c.
enum class Form : std::uint8_t { kOrdinary, kLarge };

// An MPI_Status. By default it is the standard's empty one.
struct Receipt {
  Integer source = symbol::kAnySource;
  Integer tag = symbol::kAnyTag;
  std::size_t size_bytes = 0;
  bool cancelled = false;
  std::optional<ErrorClass> error;  // most calls must leave MPI_ERROR alone
};

// The MPI_MODE_ bits that a window's synchronisation calls take.
struct Assertions {
  static constexpr unsigned kNoCheck = 1;
  static constexpr unsigned kNoStore = 2;
  static constexpr unsigned kNoPut = 4;
  static constexpr unsigned kNoPrecede = 8;
  static constexpr unsigned kNoSucceed = 16;
  static constexpr unsigned kUnknown = 32;

  unsigned modes = 0;
  int spelling = 0;  // what the program passed
};

// The MPI_MODE_ bits of a file.
struct AccessMode {
  static constexpr unsigned kReadOnly = 1;
  static constexpr unsigned kWriteOnly = 2;
  static constexpr unsigned kReadWrite = 4;
  static constexpr unsigned kCreate = 8;
  static constexpr unsigned kExclusive = 16;
  static constexpr unsigned kDeleteOnClose = 32;
  static constexpr unsigned kUniqueOpen = 64;
  static constexpr unsigned kSequential = 128;
  static constexpr unsigned kAppend = 256;
  static constexpr unsigned kUnknown = 512;

  unsigned modes = 0;
  int spelling = 0;  // what the program passed

  bool operator==(const AccessMode&) const = default;
};

// Views of a caller's array that translate one element at a time, so that no call needs a copy.
template <class T>
struct ArrayIn {
  const void* elements;
  Integer size;
  T (*load)(const void* elements, Integer index);

  T operator[](Integer index) const { return load(elements, index); }
};

template <class T>
struct ArrayOut {
  void* targets;
  void (*store)(void* targets, Integer index, const T& value);

  void set(Integer index, const T& value) const { store(targets, index, value); }
};

template <class T>
struct Array : ArrayIn<T>, ArrayOut<T> {};

// An array of the weights of a graph's edges.
template <class Int>
struct Weights {
  Int* data;    // null for MPI_WEIGHTS_EMPTY
  bool wanted;  // false for MPI_UNWEIGHTED
};

struct TextIn {
  std::string_view text;
  std::size_t limit;  // the caller's ABI's; the text may be longer

  // An object's name is cut to fit, and its trailing spaces are not significant.
  std::string_view as_name() const {
    const std::string_view name = text.substr(0, limit - 1);
    return name.substr(0, name.find_last_not_of(' ') + 1);
  }
};

struct TextOut {
  char* data;
  std::size_t capacity;  // with the terminator, so at least 1

  // Writes as much as fits, and returns how much that was.
  Integer assign(std::string_view text) const {
    const std::size_t length = text.copy(data, capacity - 1);
    data[length] = '\0';
    return static_cast<Integer>(length);
  }
};

}  // namespace weft::mpi
