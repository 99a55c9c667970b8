#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

namespace weft::mpi {

// Every number that crosses from an ABI, whatever its width there. Symbols such as MPI_ANY_SOURCE lie far
// below any int, so they never meet a program's own negative numbers.
using Integer = std::int64_t;
constexpr Integer kFirstSymbol = std::numeric_limits<Integer>::min() + 1;

enum class Kind : std::uint8_t {
  kComm,
  kDatatype,
  kErrhandler,
  kFile,
  kGroup,
  kInfo,
  kMessage,
  kOp,
  kRequest,
  kSession,
  kWin,
};

// A valid handle fits in a positive int:
//
//   predefined   its place in table/handles.txt among its kind; 0 is the null handle
//   dynamic      0111 | generation (7 bits) | index (21 bits), which no ABI uses for a predefined one
//
// Any other value that a program passes is wild. It is kept, above an int's range, for the error message.
constexpr int kIndexBits = 21;
constexpr int kGenerationBits = 7;
constexpr std::uint64_t kDynamicMark = 7;

constexpr bool is_dynamic(std::uint64_t id) {
  return id >> (kIndexBits + kGenerationBits) == kDynamicMark;
}

template <Kind kKind>
struct Handle {
  static constexpr std::uint64_t kWildMark = std::uint64_t{1} << 63;

  std::uint64_t id = 0;

  static constexpr Handle wild(std::uint64_t bits) { return {bits | kWildMark}; }
  // What the program passed, for a dynamic or a wild handle.
  constexpr std::uint64_t spelling() const { return id & ~kWildMark; }
  constexpr bool is_null() const { return id == 0; }

  bool operator==(const Handle&) const = default;
};

using CommHandle = Handle<Kind::kComm>;
using DatatypeHandle = Handle<Kind::kDatatype>;
using ErrhandlerHandle = Handle<Kind::kErrhandler>;
using FileHandle = Handle<Kind::kFile>;
using GroupHandle = Handle<Kind::kGroup>;
using InfoHandle = Handle<Kind::kInfo>;
using MessageHandle = Handle<Kind::kMessage>;
using OpHandle = Handle<Kind::kOp>;
using RequestHandle = Handle<Kind::kRequest>;
using SessionHandle = Handle<Kind::kSession>;
using WinHandle = Handle<Kind::kWin>;

// An ABI's handle, which is a pointer or an int, as a number.
template <class Native>
std::uintptr_t bits_of(Native handle) {
  if constexpr (std::is_pointer_v<Native>) {
    return reinterpret_cast<std::uintptr_t>(handle);
  } else {
    return static_cast<std::uint32_t>(handle);
  }
}

// A handle of any kind.
struct AnyHandle {
  template <Kind kKind>
  constexpr AnyHandle(Handle<kKind> handle) : kind(kKind), id(handle.id) {}

  Kind kind;
  std::uint64_t id;
};

// Has kNames, by id. The generated names.h defines it for each kind.
template <Kind kKind>
struct Predefined;

}  // namespace weft::mpi
