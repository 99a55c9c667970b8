#include "host/peers/card.h"

#include "host/base/record.h"

namespace weft {

// The version stays first in every later form.
std::string Card::encode() const {
  RecordWriter record;
  record.put(kWireVersion).put(process).put(node).put(locale).put(client);
  record.put_text(agreed_settings).put_text(near_address).put_text(far_address).put_text(watch_address);
  return record.bytes();
}

Result<Card> Card::decode(std::string_view encoded) {
  RecordReader record(encoded);
  if (const auto version = record.take<std::uint32_t>(); record.ok() && version != kWireVersion) {
    return error(Code::kMismatch, "it speaks wire version ", version, " and this process version ",
                 kWireVersion, "; run all ranks with the same Weft");
  }
  Card card{.process = record.take<ProcessId>(),
            .node = record.take<NodeKey>(),
            .locale = record.take<std::uint64_t>(),
            .client = record.take<ClientKey>(),
            .agreed_settings = record.take_text(),
            .near_address = record.take_text(),
            .far_address = record.take_text(),
            .watch_address = record.take_text()};
  return record.is_done() ? Result(std::move(card))
                          : error(Code::kInvalidArgument, "its contact data is damaged");
}

bool are_neighbours(const Card& first, const Card& second) {
  return same_job(first.process, second.process) ? first.node == second.node : first.locale == second.locale;
}

Status check_settings_agree(const Card& their_card, const Card& our_card) {
  std::string_view theirs = their_card.agreed_settings;
  std::string_view ours = our_card.agreed_settings;
  while (theirs != ours) {
    const std::string_view their_word = theirs.substr(0, theirs.find(' '));
    const std::string_view our_word = ours.substr(0, ours.find(' '));
    if (their_word != our_word || their_word.size() == theirs.size() || our_word.size() == ours.size()) {
      return error(Code::kMismatch, "it has ", their_word, " and this process has ", our_word,
                   ", but all ranks must agree on this setting");
    }
    theirs.remove_prefix(their_word.size() + 1);
    ours.remove_prefix(our_word.size() + 1);
  }
  return {};
}

}  // namespace weft
