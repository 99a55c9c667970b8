// Loads, stores, fences and address conversions.
//
// Other threads and processes use the same bytes, so memory is read with acquire and written with release
// order, in indivisible pieces of up to 8 bytes. That is at least as strong as any PTX access asks for.

#include <algorithm>
#include <atomic>
#include <cstring>

#include "tests/gpusim/interpreter/access.h"
#include "tests/gpusim/interpreter/block.h"
#include "tests/gpusim/interpreter/lanewise.h"

namespace weft::gpusim {
namespace {

template <std::size_t kBytes>
using Piece =
    std::conditional_t<kBytes == 1, std::uint8_t,
                       std::conditional_t<kBytes == 2, std::uint16_t,
                                          std::conditional_t<kBytes == 4, std::uint32_t, std::uint64_t>>>;

template <class T, std::size_t kCount>
struct Transfer {
  static constexpr std::size_t kBytes = sizeof(T) * kCount;
  static constexpr std::size_t kPerPiece = std::min(kCount, 8 / sizeof(T));

  static void load(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    Access access(warp, instruction, instruction.space, kBytes, Access::kRead);
    const Row& base = warp.input(instruction.inputs[0]);
    const Bits offset = instruction.offset;
    std::array<Row*, kCount> results{};
    for (std::size_t element = 0; element < kCount; ++element) {
      results[element] = &warp.result(instruction.results[element]);
    }
    Bits fingerprint = 0;
    for_each_lane(lanes, [&](int lane) {
      const auto* pieces = reinterpret_cast<const Piece<kBytes>*>(access.locate(lane, base[lane] + offset));
      fingerprint += base[lane];
      for (std::size_t first = 0; first < kCount; first += kPerPiece, ++pieces) {
        const Bits piece = __atomic_load_n(pieces, __ATOMIC_ACQUIRE);
        if (access.is_checked()) {
          access.check(lane, pieces, sizeof *pieces, piece, piece);
        }
        fingerprint += piece;
        for (std::size_t part = 0; part < kPerPiece; ++part) {
          (*results[first + part])[lane] = to_bits(from_bits<T>(piece >> (8 * sizeof(T) * part)));
        }
      }
    });
    if (instruction.polls) {
      warp.note_poll(fingerprint);
    }
  }

  static void store(Warp& warp, const Instruction& instruction, LaneMask lanes) {
    Access access(warp, instruction, instruction.space, kBytes, Access::kWrite);
    const Row& base = warp.input(instruction.inputs[0]);
    const Bits offset = instruction.offset;
    std::array<const Row*, kCount> values{};
    for (std::size_t element = 0; element < kCount; ++element) {
      values[element] = &warp.input(instruction.inputs[element + 1]);
    }
    for_each_lane(lanes, [&](int lane) {
      auto* pieces = reinterpret_cast<Piece<kBytes>*>(access.locate(lane, base[lane] + offset));
      for (std::size_t first = 0; first < kCount; first += kPerPiece, ++pieces) {
        Bits piece = 0;
        for (std::size_t part = 0; part < kPerPiece; ++part) {
          piece |= to_bits(from_bits<T>((*values[first + part])[lane])) << (8 * sizeof(T) * part);
        }
        const Bits old = access.is_checked() ? __atomic_load_n(pieces, __ATOMIC_RELAXED) : 0;
        __atomic_store_n(pieces, static_cast<Piece<kBytes>>(piece), __ATOMIC_RELEASE);
        if (access.is_checked()) {
          access.check(lane, pieces, sizeof *pieces, old, piece);
        }
      }
    });
  }
};

// Only a load cares about the sign.
template <class Unsigned, std::size_t kCount>
Handler choose_direction(bool is_load, bool is_signed) {
  if (!is_load) {
    return Transfer<Unsigned, kCount>::store;
  }
  return is_signed ? Transfer<std::make_signed_t<Unsigned>, kCount>::load : Transfer<Unsigned, kCount>::load;
}

template <std::size_t kCount>
Handler choose_width(bool is_load, ptx::Type type) {
  switch (type.bytes()) {
    case 1:
      return choose_direction<std::uint8_t, kCount>(is_load, type.is_signed());
    case 2:
      return choose_direction<std::uint16_t, kCount>(is_load, type.is_signed());
    case 4:
      return choose_direction<std::uint32_t, kCount>(is_load, type.is_signed());
    case 8:
      return choose_direction<std::uint64_t, kCount>(is_load, false);
    default:
      return nullptr;
  }
}

Handler choose_transfer(Translation& translation, bool is_load, std::size_t count) {
  if (translation.take("v4")) {
    return count == 4 ? choose_width<4>(is_load, translation.type()) : nullptr;
  }
  if (translation.take("v2")) {
    return count == 2 ? choose_width<2>(is_load, translation.type()) : nullptr;
  }
  return count == 1 ? choose_width<1>(is_load, translation.type()) : nullptr;
}

void take_cache_hints(Translation& translation) {
  translation.take_one_of({"ca", "cg", "cs", "lu", "wb", "wt"});
  translation.take_one_of({"L1::no_allocate", "L1::evict_first", "L1::evict_last", "L1::evict_normal"});
  translation.take_one_of({"L2::64B", "L2::128B", "L2::256B"});
}

void decode_load(Translation& translation) {
  take_cache_hints(translation);
  const std::vector<ptx::Operand> elements = elements_of(translation.operand(0));
  const Ordering ordering = take_ordering(translation, Reach::kWeak);
  Instruction& instruction =
      emit_access(translation, choose_transfer(translation, true, elements.size()), 1, ordering.reach);
  instruction.polls = ordering.reach != Reach::kWeak || translation.take("cv");
  instruction.is_noncoherent = translation.take("nc");
  for (std::size_t element = 0; element < elements.size(); ++element) {
    instruction.results[element] = translation.result(elements[element]);
  }
  emit_acquire(translation, ordering);
}

void decode_store(Translation& translation) {
  take_cache_hints(translation);
  const Ordering ordering = take_ordering(translation, Reach::kWeak);
  emit_release(translation, ordering);
  std::vector<Slot> values;
  for (const ptx::Operand& element : elements_of(translation.operand(1))) {
    values.push_back(translation.input(element));
  }
  Instruction& instruction =
      emit_access(translation, choose_transfer(translation, false, values.size()), 0, ordering.reach);
  std::copy(values.begin(), values.end(), instruction.inputs.begin() + 1);
}

// The copy is complete at once, so the instructions that wait for it have nothing to do.
void copy_to_shared(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const Bits size_bytes = warp.input(instruction.inputs[2])[0];
  Access target(warp, instruction, ptx::Space::kShared, size_bytes, Access::kWrite);
  for_each_lane(lanes, [&](int lane) {
    const auto input = [&](std::size_t index) { return warp.input(instruction.inputs[index])[lane]; };
    std::byte* bytes = target.locate(lane, input(0));
    const Bits source_bytes = std::min<Bits>(from_bits<std::uint32_t>(input(3)), size_bytes);
    const Bits step_bytes = source_bytes == size_bytes ? size_bytes : 1;
    Access source(warp, instruction, ptx::Space::kGlobal, step_bytes, Access::kRead);
    std::memset(bytes, 0, size_bytes);
    for (Bits done = 0; done < source_bytes; done += step_bytes) {
      const std::byte* from = source.locate(lane, input(1) + done);
      std::memcpy(bytes + done, from, step_bytes);
      for (Bits byte = 0; byte < step_bytes && source.is_checked(); ++byte) {
        source.check(lane, from + byte, 1, 0, 0);
      }
    }
  });
}

void decode_asynchronous_copy(Translation& translation) {
  if (!translation.take_one_of({"commit_group", "wait_group", "wait_all"}).empty()) {
    return;
  }
  take_cache_hints(translation);
  const std::uint64_t size_bytes = translation.operand(2).number;
  if (translation.take_space() != ptx::Space::kShared || !translation.take("global") ||
      !std::has_single_bit(size_bytes)) {
    translation.reject();
  }
  translation.emit(copy_to_shared, {},
                   {translation.input(0), translation.input(1), translation.input(2),
                    translation.input(translation.operand_count() > 3 ? 3 : 2)});
}

void fence(Warp&, const Instruction&, LaneMask) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

void fence_aliases(Warp& warp, const Instruction&, LaneMask) {
  if (BlockOrder* order = warp.block().order()) {
    order->fence_aliases(warp.thread(0) / kWarpSize);
  }
}

// What it acquires, it also releases.
void decode_fence(Translation& translation) {
  if (translation.take("proxy")) {
    translation.emit(translation.take("alias") ? fence_aliases : nullptr, {}, {});
    return;
  }
  Ordering ordering = take_ordering(translation, Reach::kCard);
  if (!ordering.releases && !ordering.acquires) {
    ordering = {ordering.reach, true, true};
  }
  translation.emit(fence, {}, {});
  emit_acquire(translation, ordering);
  emit_release(translation, ordering);
}

bool is_in_space(Bits address, Bits space) {
  return space_of(address) == static_cast<ptx::Space>(space);
}

}  // namespace

bool decode_memory(Translation& translation) {
  const std::string_view opcode = translation.opcode();
  if (opcode == "ld" || opcode == "ldu") {
    decode_load(translation);
  } else if (opcode == "st") {
    decode_store(translation);
  } else if (opcode == "cp" && translation.take("async")) {
    decode_asynchronous_copy(translation);
  } else if (opcode == "prefetch") {
    translation.take_space();
    translation.take_one_of({"L1", "L2"});
  } else if (opcode == "cvta") {
    const Bits base = generic_base(translation.take_space());
    const Slot shift = translation.constant(translation.take("to") ? 0 - base : base);
    translation.emit(kLanewise<operation::add>, translation.result(), {translation.input(1), shift});
  } else if (opcode == "isspacep") {
    const Slot space = translation.constant(static_cast<Bits>(translation.take_space()));
    translation.emit(kLanewise<is_in_space>, translation.result(), {translation.input(1), space});
  } else if (opcode == "fence" || opcode == "membar") {
    decode_fence(translation);
  } else {
    return false;
  }
  return true;
}

}  // namespace weft::gpusim
