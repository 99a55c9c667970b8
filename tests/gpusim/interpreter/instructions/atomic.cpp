// atom and red, as compare-and-swap loops on the host.

#include <algorithm>

#include "tests/gpusim/interpreter/access.h"
#include "tests/gpusim/interpreter/floating.h"
#include "tests/gpusim/interpreter/lanewise.h"

namespace weft::gpusim {
namespace {

// The new value from the old one and the instruction's operands.
using Update = Bits (*)(Bits old, Bits first, Bits second);

template <class Word>
Bits update_atomically(std::byte* bytes, Update update, Bits first, Bits second) {
  auto* word = reinterpret_cast<Word*>(bytes);
  Word old = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(word, &old, static_cast<Word>(update(old, first, second)), true,
                                      __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
  }
  return old;
}

template <class Word>
void atomic(Warp& warp, const Instruction& instruction, LaneMask lanes) {
  Access access(warp, instruction, instruction.space, sizeof(Word), Access::kUpdate);
  const Row& base = warp.input(instruction.inputs[0]);
  const Row& first = warp.input(instruction.inputs[1]);
  const Row& second = warp.input(instruction.inputs[2]);
  const auto update = reinterpret_cast<Update>(warp.input(instruction.inputs[3])[0]);
  Row& result = warp.result(instruction.results[0]);
  Bits fingerprint = 0;
  for_each_lane(lanes, [&](int lane) {
    std::byte* bytes = access.locate(lane, base[lane] + instruction.offset);
    fingerprint += base[lane];
    const Bits old = update_atomically<Word>(bytes, update, first[lane], second[lane]);
    if (access.is_checked()) {
      access.check(lane, bytes, sizeof(Word), old, update(old, first[lane], second[lane]));
    }
    result[lane] = old;
    fingerprint += old;
  });
  warp.note_poll(fingerprint);
}

template <class T>
Update choose_integer_update(std::string_view name) {
  const std::pair<std::string_view, Update> updates[] = {
      {"add", [](Bits old, Bits value, Bits) { return old + value; }},
      {"and", [](Bits old, Bits value, Bits) { return old & value; }},
      {"or", [](Bits old, Bits value, Bits) { return old | value; }},
      {"xor", [](Bits old, Bits value, Bits) { return old ^ value; }},
      {"exch", [](Bits, Bits value, Bits) { return value; }},
      {"cas", [](Bits old, Bits expected, Bits value) { return T(old) == T(expected) ? value : old; }},
      {"min", [](Bits old, Bits value, Bits) { return T(value) < T(old) ? value : old; }},
      {"max", [](Bits old, Bits value, Bits) { return T(value) > T(old) ? value : old; }},
      {"inc", [](Bits old, Bits limit, Bits) { return T(old) >= T(limit) ? 0 : old + 1; }},
      {"dec", [](Bits old, Bits limit, Bits) { return old == 0 || T(old) > T(limit) ? limit : old - 1; }},
  };
  for (const auto& [known, update] : updates) {
    if (known == name) {
      return update;
    }
  }
  return nullptr;
}

Bits add_floats(Bits old, Bits value, Bits) {
  return to_bits(
      flush_subnormal(flush_subnormal(from_bits<float>(old)) + flush_subnormal(from_bits<float>(value))));
}

Bits add_doubles(Bits old, Bits value, Bits) {
  return to_bits(from_bits<double>(old) + from_bits<double>(value));
}

Update choose_update(Translation& translation, std::string_view name) {
  const ptx::Type type = translation.type();
  if (!type.is_floating()) {
    return with_integer_type(translation, type, [&]<class T>(T) { return choose_integer_update<T>(name); });
  }
  if (name != "add") {
    return nullptr;
  }
  if (type.bits == 16) {
    return translation.take("noftz") ? choose_pair_sum(type) : nullptr;
  }
  return type.bits == 32 ? add_floats : add_doubles;
}

}  // namespace

bool decode_atomic(Translation& translation) {
  const bool has_result = translation.opcode() == "atom";
  if (!has_result && translation.opcode() != "red") {
    return false;
  }
  const Ordering ordering = take_ordering(translation, Reach::kCard);
  emit_release(translation, ordering);
  const std::string_view name =
      translation.take_one_of({"add", "and", "or", "xor", "exch", "cas", "min", "max", "inc", "dec"});
  const Update update = choose_update(translation, name);
  if (update == nullptr) {
    translation.reject();
  }
  const std::size_t address = has_result ? 1 : 0;
  const Slot first = translation.input(address + 1);
  const Slot second = name == "cas" ? translation.input(address + 2) : first;
  const Handler handler =
      with_integer_type(translation, {.bits = translation.type().is_pair ? 32 : translation.type().bits},
                        []<class T>(T) -> Handler { return atomic<std::make_unsigned_t<T>>; });
  Instruction& instruction = emit_access(translation, handler, address, ordering.reach);
  instruction.polls = true;
  instruction.inputs[1] = first;
  instruction.inputs[2] = second;
  instruction.inputs[3] = translation.constant(reinterpret_cast<Bits>(update));
  instruction.results[0] = has_result ? translation.result() : translation.builder().new_register();
  emit_acquire(translation, ordering);
  return true;
}

}  // namespace weft::gpusim
