#pragma once

// A codec translates one kind of value: decode() from the ABI's spelling to the rules', and encode() back.

#include <algorithm>
#include <array>
#include <utility>

#include "generated_extensions.h"
#include "mpi_shim/abi/handle_map.h"
#include "mpi_shim/rules/error.h"

namespace weft::mpi::abi {

template <Integer kInRules, Integer kInAbi>
struct Symbol {
  static constexpr Integer kValue = kInRules;
  static constexpr Integer kNative = kInAbi;
};

// A number, among whose values some are symbols such as MPI_ANY_SOURCE.
template <class... Symbols>
struct IntegerCodec {
  using Value = Integer;
  static constexpr Value kUnset = kFirstSymbol - 1;
  static constexpr bool kAllNegative = ((Symbols::kNative < 0) && ...);

  static Value decode(Integer native) {
    if (kAllNegative && native >= 0) [[likely]] {
      return native;
    }
    Value value = native;
    ((value = native == Symbols::kNative ? Symbols::kValue : value), ...);
    return value;
  }

  // A value too large for its type becomes MPI_UNDEFINED, as the standard asks of counts and sizes.
  template <class Native>
  static Native encode(Value value) {
    if (value >= 0 && std::in_range<Native>(value)) [[likely]] {
      return static_cast<Native>(value);
    }
    Integer native = value;
    ((native = value == Symbols::kValue ? Symbols::kNative : native), ...);
    return std::in_range<Native>(native) ? static_cast<Native>(native) : MPI_UNDEFINED;
  }
};

template <Kind kKind>
struct HandleCodec {
  using Value = Handle<kKind>;
  static constexpr Value kUnset = Value::wild(0);

  template <class Native>
  [[gnu::always_inline]] static Value decode(Native native) {
    return HandleMap<kKind>::kInstance.from_bits(bits_of(native));
  }

  template <class Native>
  static Native encode(Value value) {
    const std::uintptr_t bits = HandleMap<kKind>::kInstance.to_bits(value);
    if constexpr (std::is_pointer_v<Native>) {
      return reinterpret_cast<Native>(bits);
    } else {
      return static_cast<Native>(bits);
    }
  }
};

// A predefined code is its class, so programs that compare the two directly work. Those that the program adds
// follow MPI_ERR_LASTCODE.
struct ErrorCodec {
  using Value = ErrorClass;
  using Codes = std::array<int, std::size(kErrorClasses)>;
  static constexpr Value kUnset{-1};
  static constexpr int kAbsent = -1;
  static constexpr int kFirstAdded = MPI_ERR_LASTCODE + 1;
  static const Codes kCodes;

  static std::optional<Value> find(int code) {
    if (code >= kFirstAdded && code - kFirstAdded < kMaxAddedCodes) {
      return added_code(code - kFirstAdded);
    }
    const auto* found = std::find(kCodes.begin(), kCodes.end(), code);
    if (code == kAbsent || found == kCodes.end()) {
      return std::nullopt;
    }
    return static_cast<Value>(found - kCodes.begin());
  }

  static Value decode(int code) {
    const std::optional<Value> found = find(code);
    if (!found) {
      reject(ErrorClass::kArg, "errorcode is ", code, ", which is not an error code");
    }
    return *found;
  }

  // The code itself, or the one that this ABI has in its place.
  static Value nearest(Value value) {
    // In the standard ABI it shares the code of MPI_ERR_PROC_ABORTED.
    if (value == ErrorClass::kProcFailed) {
      return *find(MPIX_ERR_PROC_FAILED);
    }
    if (is_added(value) || kCodes[static_cast<std::size_t>(value)] != kAbsent) {
      return value;
    }
    return value == ErrorClass::kErrhandler ? ErrorClass::kArg : ErrorClass::kOther;
  }

  template <class Native>
  static Native encode(Value value) {
    return is_added(value) ? kFirstAdded + place_of_added(value)
                           : kCodes[static_cast<std::size_t>(nearest(value))];
  }
};

struct AssertionCodec {
  static Assertions decode(int native) {
    constexpr int kKnown =
        MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED;
    const auto mode = [native](int in_abi, unsigned in_rules) {
      return (native & in_abi) != 0 ? in_rules : 0;
    };
    return {mode(MPI_MODE_NOCHECK, Assertions::kNoCheck) | mode(MPI_MODE_NOSTORE, Assertions::kNoStore) |
                mode(MPI_MODE_NOPUT, Assertions::kNoPut) | mode(MPI_MODE_NOPRECEDE, Assertions::kNoPrecede) |
                mode(MPI_MODE_NOSUCCEED, Assertions::kNoSucceed) | mode(~kKnown, Assertions::kUnknown),
            native};
  }
};

struct AccessModeCodec {
  using Value = AccessMode;
  static constexpr Value kUnset{AccessMode::kUnknown};
  // In the order of AccessMode's bits.
  static constexpr std::array kBits{MPI_MODE_RDONLY,      MPI_MODE_WRONLY,     MPI_MODE_RDWR,
                                    MPI_MODE_CREATE,      MPI_MODE_EXCL,       MPI_MODE_DELETE_ON_CLOSE,
                                    MPI_MODE_UNIQUE_OPEN, MPI_MODE_SEQUENTIAL, MPI_MODE_APPEND};

  static Value decode(int native) {
    Value value{0, native};
    for (std::size_t bit = 0; bit < kBits.size(); ++bit) {
      value.modes |= (native & kBits[bit]) != 0 ? 1U << bit : 0;
    }
    value.modes |= encode<int>(value) != native ? AccessMode::kUnknown : 0;
    return value;
  }

  template <class Native>
  static Native encode(Value value) {
    Native native = 0;
    for (std::size_t bit = 0; bit < kBits.size(); ++bit) {
      native |= (value.modes >> bit & 1) != 0 ? kBits[bit] : 0;
    }
    return native;
  }
};

// A handle of the tool interface, which is a number in the guise of a pointer.
struct TokenCodec {
  using Value = Integer;
  static constexpr Value kUnset = kFirstSymbol - 1;

  static Value decode(const void* native) {
    return native == MPI_T_PVAR_ALL_HANDLES ? -1 : static_cast<Integer>(bits_of(native));
  }

  template <class Native>
  static Native encode(Value value) {
    return reinterpret_cast<Native>(value);
  }
};

}  // namespace weft::mpi::abi
