#include "host/messaging/match_queue.h"

namespace weft {
namespace {

constexpr unsigned kAnySourceBit = 1;
constexpr unsigned kAnyTagBit = 2;

unsigned pattern_of(const Envelope& envelope) {
  return (envelope.source == kAnySource ? kAnySourceBit : 0) | (envelope.tag == kAnyTag ? kAnyTagBit : 0);
}

bool has_pattern(unsigned patterns, unsigned pattern) {
  return (patterns >> pattern & 1) != 0;
}

// The receive of that pattern which would accept the envelope.
Envelope with_wildcards(const Envelope& envelope, unsigned pattern) {
  return {envelope.context, (pattern & kAnySourceBit) != 0 ? kAnySource : envelope.source,
          (pattern & kAnyTagBit) != 0 ? kAnyTag : envelope.tag};
}

}  // namespace

void PostedQueue::push_back(Entry& entry, const Envelope& wanted) {
  push_back_exactly(entry, wanted);
  if (!wanted.has_wildcard()) {
    return;
  }
  patterns_ = (wildcards_.empty() ? 0 : patterns_) | 1U << pattern_of(entry.envelope);
  wildcards_.push_back(entry.among_wildcards_);
  entry.age_ = clock_ + 1;
  clock_ += 2;
}

PostedQueue::Entry* PostedQueue::take_among_wildcards(Envelope sent) {
  Entry* oldest = find_exactly(sent);
  for (unsigned pattern = 1; pattern < kWildcardPatterns; ++pattern) {
    if (!has_pattern(patterns_, pattern)) {
      continue;
    }
    Entry* found = find_exactly(with_wildcards(sent, pattern));
    if (found != nullptr && (oldest == nullptr || found->age_ < oldest->age_)) {
      oldest = found;
    }
  }
  if (oldest != nullptr) {
    oldest->leave_queue();
  }
  return oldest;
}

UnexpectedQueue::Entry* UnexpectedQueue::find(const Envelope& wanted) {
  if (empty()) {
    return nullptr;
  }
  table_.fit();
  return wanted.has_wildcard() ? find_by_wildcard(wanted) : find_exactly(wanted);
}

UnexpectedQueue::Entry* UnexpectedQueue::find_by_wildcard(Envelope wanted) {
  auto* oldest = static_cast<Entry*>(in_order_.first());
  if (wanted.accepts(oldest->envelope)) {
    return oldest;
  }
  if (const unsigned pattern = pattern_of(wanted); !has_pattern(patterns_, pattern)) {
    for_each(make_room_for_aliases);  // first, so that a lack of memory changes nothing
    for_each([&](Entry& entry) { add_alias(entry, entry.envelope, pattern); });
    patterns_ |= 1U << pattern;
  }
  const auto* alias = static_cast<Entry::Alias*>(table_.find(wanted));
  return alias != nullptr ? alias->owner : nullptr;
}

void UnexpectedQueue::prepare_for(Entry& entry, Envelope sent) {
  table_.fit();
  if (patterns_ == 0 || empty()) {
    patterns_ = 0;
    return;
  }
  make_room_for_aliases(entry);
  for (unsigned pattern = 1; pattern < kWildcardPatterns; ++pattern) {
    if (has_pattern(patterns_, pattern)) {
      add_alias(entry, sent, pattern);
    }
  }
}

void UnexpectedQueue::make_room_for_aliases(Entry& entry) {
  if (entry.aliases_ == nullptr) {
    entry.aliases_ = std::make_unique<std::array<Entry::Alias, kWildcardPatterns - 1>>();
  }
}

void UnexpectedQueue::add_alias(Entry& entry, const Envelope& sent, unsigned pattern) {
  Entry::Alias& alias = (*entry.aliases_)[pattern - 1];
  alias.owner = &entry;
  table_.push_back(alias, with_wildcards(sent, pattern));
}

}  // namespace weft
