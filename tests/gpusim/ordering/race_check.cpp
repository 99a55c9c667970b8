#include "tests/gpusim/ordering/race_check.h"

#include <algorithm>

#include "host/base/text.h"

namespace weft::gpusim {
namespace {

// The host may have seen a strong write that no release covers.
bool holds(const VectorClock& clock, const Stamp& access, bool is_write) {
  return (is_write && access.reach != Reach::kWeak && clock.holds_strong_writes(access.time)) ||
         clock.holds(access.warp, access.time);
}

}  // namespace

RaceCheck::RaceCheck(BlockOrder& block, std::uint32_t warp, const Instruction& instruction)
    : block_(block),
      warp_(block.warp(warp)),
      history_(block.launch().history()),
      lock_(history_),
      card_(block.launch().card()),
      reach_(instruction.reach),
      is_noncoherent_(instruction.is_noncoherent),
      is_multicast_(instruction.is_multicast),
      time_(history_.now()) {}

template <class Visitor>
void RaceCheck::for_each_word(const Piece& piece, std::uint64_t old_value, Visitor visit) {
  const std::size_t size_bytes = std::min(piece.size_bytes, kWordBytes);
  const std::size_t first_byte = piece.offset % kWordBytes;
  const std::uint32_t bytes = ((1U << size_bytes) - 1) << first_byte;
  const std::uint32_t bits = ~0U >> (32 - 8 * size_bytes) << 8 * first_byte;
  for (std::size_t done = 0; done < piece.size_bytes; done += kWordBytes) {
    const auto part = [&](std::uint64_t value) {
      return static_cast<std::uint32_t>(value >> 8 * done << 8 * first_byte) & bits;
    };
    visit(Word{history_.cell(piece.memory, piece.offset + done), bytes, bits, part(piece.value),
               part(old_value)});
  }
}

void RaceCheck::read(const Piece& piece) {
  for_each_word(piece, piece.value, [&](const Word& word) {
    check_read(word);
    record(word.cell.read, word);
  });
}

void RaceCheck::write(const Piece& piece, std::uint64_t old_value) {
  for_each_word(piece, old_value, [&](const Word& word) {
    check_write(word);
    record_write(word, reach_ == Reach::kWeak ? 0 : own_message());
  });
}

void RaceCheck::update(const Piece& piece, std::uint64_t old_value) {
  for_each_word(piece, old_value, [&](const Word& word) {
    const Origin origin = check_read(word);
    check_write(word);
    record_write(word, continue_message(origin));
  });
}

RaceCheck::Origin RaceCheck::check_read(const Word& word) {
  Stamp& write = word.cell.write;
  const bool overlaps = (write.bytes & word.bytes) != 0;
  if (is_noncoherent_ && overlaps && !holds(*block_.launch().known_at_start(), write, true)) {
    report(write, true, "uses the non-coherent cache, but ", "was not complete when this kernel began");
  }
  require_order(write, true, word);
  if (reach_ == Reach::kWeak) {
    return {};
  }
  if ((word.bytes & ~write.bytes) != 0 || (word.cell.value & word.bits) != word.old_value) {
    word.cell.message = 0;  // the host has written here, and may yet restore the value
  }
  // If the write is in the reader's past, the host has had the time for that too.
  const bool has_message = history_.find_message(word.cell.message) != nullptr;
  const Origin origin{has_message ? word.cell.message : 0, !has_message || is_known(write, true)};
  write.is_observed |= overlaps && write.reach != Reach::kWeak;
  receive(origin);
  return origin;
}

// A store that changes nothing does no harm, and programs count on that when many blocks set one flag.
void RaceCheck::check_write(const Word& word) {
  if (word.value != word.old_value) {
    require_order(word.cell.write, true, word);
    require_order(word.cell.read, false, word);
  }
}

void RaceCheck::record(Stamp& stamp, const Word& word) const {
  const bool continues =
      reach_ == Reach::kWeak && stamp.reach == reach_ && stamp.warp == warp_.agent && stamp.time == time_;
  stamp.warp = warp_.agent;
  stamp.time = time_;
  stamp.card = card_;
  stamp.bytes = continues ? stamp.bytes | word.bytes : word.bytes;
  stamp.reach = reach_;
  stamp.is_observed = false;
  stamp.is_multicast = is_multicast_;
}

void RaceCheck::record_write(const Word& word, std::uint32_t message) const {
  record(word.cell.write, word);
  word.cell.value = word.value;
  word.cell.message = message;
}

bool RaceCheck::is_known(const Stamp& earlier, bool is_write) {
  const bool is_like_the_last = earlier.warp == last_known_.warp && earlier.time <= last_known_.time;
  if (is_like_the_last || block_.agent().includes(earlier.warp)) {
    return true;
  }
  if (!holds(*warp_.sets[BlockOrder::kKnown], earlier, is_write)) {
    return false;
  }
  if (earlier.reach == Reach::kWeak) {
    last_known_ = earlier;
  }
  return true;
}

// Of two accesses in different blocks: each is in the other's scope.
bool RaceCheck::is_morally_strong(const Stamp& earlier) const {
  const Reach needed = static_cast<int>(earlier.card) == card_ ? Reach::kCard : Reach::kSystem;
  return earlier.reach >= needed && reach_ >= needed;
}

void RaceCheck::require_order(const Stamp& earlier, bool is_write, const Word& word) {
  // Whoever has observed a strong write may have told this warp so.
  if ((earlier.bytes & word.bytes) == 0 || is_morally_strong(earlier) || earlier.is_observed) {
    return;
  }
  if (is_known(earlier, is_write)) {
    require_alias_fence(earlier, is_write);
    return;
  }
  const std::string_view scope = static_cast<int>(earlier.card) == card_ ? ".gpu" : ".sys";
  const bool are_strong = earlier.reach != Reach::kWeak && reach_ != Reach::kWeak;
  report(earlier, is_write, "races with ",
         are_strong ? concat("needs both to have scope ", scope)
                    : concat("is not ordered before it by a release and an acquire of scope ", scope));
}

void RaceCheck::require_alias_fence(const Stamp& earlier, bool is_write) const {
  if (earlier.is_multicast != is_multicast_ &&
      !warp_.sets[BlockOrder::kKnown]->holds_alias_fence_after(earlier.time)) {
    report(earlier, is_write, "races with ",
           "used another address for these bytes, with no fence.proxy.alias since");
  }
}

void RaceCheck::report(const Stamp& earlier, bool is_write, std::string_view before,
                       std::string_view after) const {
  if (const std::optional<std::string> launch = history_.describe_launch(earlier.warp)) {
    throw Race{concat(before, is_write ? "a write" : "a read", " by ", *launch, " on GPU ", earlier.card + 0,
                      ", block ", earlier.warp.block(), ", warp ", earlier.warp.warp(), ", which ", after)};
  }
}

Message RaceCheck::message_of(Origin origin) {
  const Message* posted = history_.find_message(origin.message);
  Message message = posted != nullptr ? *posted : Message{card_, {}, {}};
  if (origin.may_be_host) {
    message.card = message.card == card_ ? card_ : Message::kAnyCard;
    message.to_card.add(VectorClock::of_strong_writes(history_.advance()));
    message.to_card.add(history_.released_to_card(card_));
    message.to_system.add(history_.released_to_system());
  }
  return message;
}

void RaceCheck::receive(Origin origin) {
  if (origin == last_received_) {
    return;
  }
  last_received_ = origin;
  if (origin.may_be_host) {
    block_.synchronize();  // or another warp of this block
  }
  const Message message = message_of(origin);
  if (message.card == card_ || message.card == Message::kAnyCard) {
    warp_.add(BlockOrder::kReceivedOnCard, message.to_card);
  }
  warp_.add(BlockOrder::kReceivedInSystem, message.to_system);
}

std::uint32_t RaceCheck::own_message() {
  if (history_.find_message(warp_.message) == nullptr) {
    warp_.message = history_.post(
        {card_, *warp_.sets[BlockOrder::kReleasedToCard], *warp_.sets[BlockOrder::kReleasedToSystem]});
  }
  return warp_.message;
}

std::uint32_t RaceCheck::continue_message(Origin origin) {
  const bool has_it_all =
      last_continued_ && last_continued_->may_be_host && origin.message == last_continuation_;
  if (origin != last_continued_ && !has_it_all) {
    Message message = message_of(origin);
    message.card = message.card == card_ ? card_ : Message::kAnyCard;
    message.to_card.add(*warp_.sets[BlockOrder::kReleasedToCard]);
    message.to_system.add(*warp_.sets[BlockOrder::kReleasedToSystem]);
    last_continued_ = origin;
    last_continuation_ = history_.post(message);
  }
  return last_continuation_;
}

}  // namespace weft::gpusim
