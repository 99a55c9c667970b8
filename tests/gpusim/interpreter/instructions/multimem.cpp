// multimem.ld_reduce and multimem.st: an access to each device's memory behind a multicast address.
//
// The ISA leaves the order of a sum open. Here it starts at the reader's own device, so two devices that sum
// the same floats get different bits.

#include <algorithm>

#include "tests/gpusim/interpreter/access.h"
#include "tests/gpusim/interpreter/floating.h"
#include "tests/gpusim/interpreter/lanewise.h"

namespace weft::gpusim {
namespace {

constexpr std::size_t kMostWords = 4;

// How the words that fill one register are reduced. An accumulator has up to 64 bits.
struct Reducer {
  using Convert = Bits (*)(Bits);

  Bits (*combine)(Bits, Bits) = nullptr;
  Convert widen = operation::copy;
  Convert narrow = operation::copy;
};

// Calls visit(lane, replica, index, word, access) for each word of each lane, one device after the other.
template <class Word, std::size_t kWords, class Visit>
void for_each_replica(Warp& warp, const Instruction& instruction, LaneMask lanes, Access::Kind kind,
                      Visit visit) {
  const Row& base = warp.input(instruction.inputs[0]);
  for (int replica = 0; lanes != 0; ++replica) {
    Access access(warp, instruction, instruction.space, kWords * sizeof(Word), kind, replica);
    LaneMask unfinished = 0;
    for_each_lane(lanes, [&](int lane) {
      auto* words = reinterpret_cast<Word*>(access.locate(lane, base[lane] + instruction.offset));
      for (std::size_t index = 0; index < kWords; ++index) {
        visit(lane, replica, index, words + index, access);
      }
      unfinished |= replica + 1 < access.replicas() ? LaneMask{1} << lane : 0;
    });
    lanes = unfinished;
  }
}

template <class Word, std::size_t kWords>
void load_reduced(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto& reducer = *reinterpret_cast<const Reducer*>(warp.input(instruction.inputs[1])[0]);
  std::array<Row, kWords> totals;
  const auto accumulate = [&](int lane, int replica, std::size_t index, Word* word, Access& access) {
    const Word value = __atomic_load_n(word, __ATOMIC_ACQUIRE);
    if (access.is_checked()) {
      access.check(lane, word, sizeof(Word), value, value);
    }
    Bits& total = totals[index][lane];
    total = replica == 0 ? reducer.widen(value) : reducer.combine(total, reducer.widen(value));
  };
  for_each_replica<Word, kWords>(warp, instruction, lanes, Access::kRead, accumulate);
  Bits fingerprint = 0;
  for (std::size_t index = 0; index < kWords; ++index) {
    Row& result = warp.result(instruction.results[index]);
    for_each_lane(lanes, [&](int lane) {
      result[lane] = reducer.narrow(totals[index][lane]);
      fingerprint += result[lane];
    });
  }
  if (instruction.polls) {
    warp.note_poll(fingerprint);
  }
}

template <class Word, std::size_t kWords>
void store_to_all(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  const auto write = [&](int lane, int /*replica*/, std::size_t index, Word* word, Access& access) {
    const auto value = static_cast<Word>(warp.input(instruction.inputs[index + 1])[lane]);
    const Word old = __atomic_load_n(word, __ATOMIC_RELAXED);
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    if (access.is_checked()) {
      access.check(lane, word, sizeof(Word), old, value);
    }
  };
  for_each_replica<Word, kWords>(warp, instruction, lanes, Access::kWrite, write);
}

// ---- The operations

template <class T>
Bits sum_of(Bits left, Bits right) {
  return to_bits(from_bits<T>(left) + from_bits<T>(right));
}

// A number wins over a NaN.
template <class T>
Bits least_of(Bits left, Bits right) {
  const T first = from_bits<T>(left);
  return from_bits<T>(right) < first || std::isnan(first) ? right : left;
}

template <class T>
Bits greatest_of(Bits left, Bits right) {
  const T first = from_bits<T>(left);
  return from_bits<T>(right) > first || std::isnan(first) ? right : left;
}

// A pair of 16-bit floats accumulates as two f32.
template <ptx::Type::Kind kKind>
Bits widen_pair(Bits pair) {
  return to_bits(widen_short(kKind, pair)) | to_bits(widen_short(kKind, pair >> 16)) << 32;
}

template <ptx::Type::Kind kKind>
Bits narrow_pair(Bits pair) {
  return narrow_short(kKind, from_bits<float>(pair)) | narrow_short(kKind, from_bits<float>(pair >> 32))
                                                           << 16;
}

template <auto kCombine>
Bits combine_pairs(Bits left, Bits right) {
  return operation::concatenate(kCombine(left, right), kCombine(left >> 32, right >> 32), 32);
}

template <auto kCombine>
constexpr Reducer kPlainReducer{kCombine};

template <ptx::Type::Kind kKind, auto kCombine>
constexpr Reducer kPairReducer{combine_pairs<kCombine>, widen_pair<kKind>, narrow_pair<kKind>};

// Sums that are rounded to 16 bits at each step are missing.
template <ptx::Type::Kind kKind>
const Reducer* choose_pair_reducer(Translation& translation) {
  if (translation.take("add")) {
    return translation.take("acc::f32") ? &kPairReducer<kKind, sum_of<float>> : nullptr;
  }
  if (translation.take("min")) {
    return &kPairReducer<kKind, least_of<float>>;
  }
  return translation.take("max") ? &kPairReducer<kKind, greatest_of<float>> : nullptr;
}

const Reducer* choose_bitwise_reducer(Translation& translation) {
  if (translation.take("and")) {
    return &kPlainReducer<operation::bit_and>;
  }
  if (translation.take("or")) {
    return &kPlainReducer<operation::bit_or>;
  }
  return translation.take("xor") ? &kPlainReducer<operation::bit_xor> : nullptr;
}

template <class T>
const Reducer* choose_integer_reducer(Translation& translation) {
  if (translation.take("add")) {
    return std::is_same_v<T, std::int64_t> ? nullptr : &kPlainReducer<operation::add>;
  }
  if (translation.take("min")) {
    return &kPlainReducer<least_of<T>>;
  }
  return translation.take("max") ? &kPlainReducer<greatest_of<T>> : nullptr;
}

// Null for what ptxas refuses too, such as the minimum of f32.
const Reducer* choose_reducer(Translation& translation) {
  const ptx::Type type = translation.type();
  if (type.is_pair) {
    return type.kind == ptx::Type::kBfloat ? choose_pair_reducer<ptx::Type::kBfloat>(translation)
                                           : choose_pair_reducer<ptx::Type::kFloat>(translation);
  }
  if (type.is_floating()) {
    const Reducer* sum = type.bits == 32 ? &kPlainReducer<sum_of<float>> : &kPlainReducer<sum_of<double>>;
    return translation.take("add") ? sum : nullptr;
  }
  if (type.kind == ptx::Type::kBits) {
    return choose_bitwise_reducer(translation);
  }
  return with_integer_type(translation, type,
                           [&]<class T>(T) { return choose_integer_reducer<T>(translation); });
}

// ---- Decoding

template <class Word, std::size_t kWords>
Handler choose_load_or_store(bool is_load) {
  return is_load ? load_reduced<Word, kWords> : store_to_all<Word, kWords>;
}

// Only floats come as vectors.
Handler choose_multimem(Translation& translation, bool is_load, std::size_t words) {
  const ptx::Type type = translation.type();
  const int bits = type.is_pair ? 32 : type.bits;
  if (words == 1 && bits >= 32) {
    return bits == 32 ? choose_load_or_store<std::uint32_t, 1>(is_load)
                      : choose_load_or_store<std::uint64_t, 1>(is_load);
  }
  if (bits != 32 || !type.is_floating()) {
    return nullptr;
  }
  if (words == 2 && translation.take("v2")) {
    return choose_load_or_store<std::uint32_t, 2>(is_load);
  }
  return words == kMostWords && translation.take("v4")
             ? choose_load_or_store<std::uint32_t, kMostWords>(is_load)
             : nullptr;
}

void decode_load_reduced(Translation& translation) {
  const std::vector<ptx::Operand> words = elements_of(translation.operand(0));
  const Ordering ordering = take_ordering(translation, Reach::kWeak);
  const Reducer* reducer = choose_reducer(translation);
  const Handler handler = reducer != nullptr ? choose_multimem(translation, true, words.size()) : nullptr;
  Instruction& instruction = emit_access(translation, handler, 1, ordering.reach);
  instruction.is_multicast = true;
  instruction.polls = ordering.reach != Reach::kWeak;
  instruction.inputs[1] = translation.constant(reinterpret_cast<Bits>(reducer));
  for (std::size_t index = 0; index < words.size(); ++index) {
    instruction.results[index] = translation.result(words[index]);
  }
  emit_acquire(translation, ordering);
}

void decode_store_to_all(Translation& translation) {
  const Ordering ordering = take_ordering(translation, Reach::kWeak);
  emit_release(translation, ordering);
  std::vector<Slot> words;
  for (const ptx::Operand& word : elements_of(translation.operand(1))) {
    words.push_back(translation.input(word));
  }
  Instruction& instruction =
      emit_access(translation, choose_multimem(translation, false, words.size()), 0, ordering.reach);
  instruction.is_multicast = true;
  std::copy(words.begin(), words.end(), instruction.inputs.begin() + 1);
}

}  // namespace

bool decode_multimem(Translation& translation) {
  if (translation.opcode() != "multimem") {
    return false;
  }
  if (translation.take("ld_reduce")) {
    decode_load_reduced(translation);
  } else if (translation.take("st")) {
    decode_store_to_all(translation);
  } else {
    translation.reject();
  }
  return true;
}

}  // namespace weft::gpusim
