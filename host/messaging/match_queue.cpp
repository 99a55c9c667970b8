#include "host/messaging/match_queue.h"

#include <algorithm>
#include <bit>

namespace weft {
namespace {

constexpr unsigned kAnySourceBit = 1;
constexpr unsigned kAnyTagBit = 2;

unsigned pattern_of(const Envelope& envelope) {
  return (envelope.source == kAnySource ? kAnySourceBit : 0) | (envelope.tag == kAnyTag ? kAnyTagBit : 0);
}

// The receive of that pattern which would accept the envelope.
Envelope with_wildcards(const Envelope& envelope, unsigned pattern) {
  return {envelope.context, (pattern & kAnySourceBit) != 0 ? kAnySource : envelope.source,
          (pattern & kAnyTagBit) != 0 ? kAnyTag : envelope.tag};
}

}  // namespace

[[gnu::flatten]] MatchEntry* MatchQueue::search(const Envelope& envelope) {
  if (MatchEntry* found = indexed_.empty() ? nullptr : search_index(envelope)) {
    return found;
  }
  if (indexed_.empty()) {
    keys_added_ = 0;
    patterns_added_ = 0;
    patterns_sought_ = 1U << pattern_of(envelope);
  }
  MatchEntry* entry = nullptr;
  while ((entry = recent_.first()) != nullptr && !matches(*entry, envelope)) {
    if (2 * keys_added_ >= bucket_count_) {
      rebuild_index();
    }
    entry->unlink();
    entry->age_order_ = entries_indexed_++;
    indexed_.push_back(*entry);
    add_keys(*entry);
  }
  return entry;
}

// A message is indexed under each kind of receive that has been searched for, and a receive only as itself.
MatchEntry* MatchQueue::search_index(const Envelope& envelope) {
  if (holds_ == Holds::kMessages) {
    if (const unsigned bit = 1U << pattern_of(envelope); (patterns_sought_ & bit) == 0) [[unlikely]] {
      patterns_sought_ |= bit;
      rebuild_index();
    }
    return first_with_key(envelope);
  }
  MatchEntry* oldest = nullptr;
  for (unsigned pattern = 0; pattern < MatchEntry::kPatternCount; ++pattern) {
    MatchEntry* found =
        (patterns_added_ >> pattern & 1) != 0 ? first_with_key(with_wildcards(envelope, pattern)) : nullptr;
    if (found != nullptr && (oldest == nullptr || found->age_order_ < oldest->age_order_)) {
      oldest = found;
    }
  }
  return oldest;
}

MatchEntry* MatchQueue::first_with_key(const Envelope& key) {
  const MatchEntry::Key* found = bucket_of(key).find([&](const MatchEntry::Key& candidate) {
    ++search_steps_;
    return with_wildcards(candidate.entry->envelope, candidate.pattern) == key;
  });
  return found == nullptr ? nullptr : found->entry;
}

IntrusiveList<MatchEntry::Key>& MatchQueue::bucket_of(const Envelope& key) const {
  const std::uint64_t source_and_tag =
      std::uint64_t{static_cast<std::uint32_t>(key.source)} << 32 | static_cast<std::uint32_t>(key.tag);
  // Knuth's multiplicative hash, which spreads runs of tags or sources more evenly than chance would.
  const std::uint64_t hash = (static_cast<std::uint64_t>(key.context) + source_and_tag) * 0x9e3779b97f4a7c15;
  return buckets_[hash >> (std::countl_zero(bucket_count_) + 1)];
}

void MatchQueue::add_keys(MatchEntry& entry) {
  ++search_steps_;
  unsigned patterns = holds_ == Holds::kMessages ? patterns_sought_ : 1U << pattern_of(entry.envelope);
  patterns_added_ |= patterns;
  for (MatchEntry::Key* key = entry.keys_.data(); patterns != 0; patterns &= patterns - 1, ++key) {
    key->entry = &entry;
    key->pattern = static_cast<unsigned>(std::countr_zero(patterns));
    bucket_of(with_wildcards(entry.envelope, key->pattern)).push_back(*key);
    ++keys_added_;
  }
}

// Entries leave without telling the queue, so it counts them anew from time to time, and fits the index to
// them.
[[gnu::noinline]] void MatchQueue::rebuild_index() {
  constexpr std::size_t kLeastBuckets = 256;

  std::size_t keys = 0;
  indexed_.for_each([&](MatchEntry& entry) {
    keys += holds_ == Holds::kMessages ? static_cast<std::size_t>(std::popcount(patterns_sought_)) : 1;
    for (MatchEntry::Key& key : entry.keys_) {
      key.unlink();
    }
  });
  const std::size_t wanted = std::max(std::bit_ceil(4 * keys), kLeastBuckets);
  if (wanted != bucket_count_) {
    buckets_ = std::make_unique<IntrusiveList<MatchEntry::Key>[]>(wanted);
    bucket_count_ = wanted;
  }
  keys_added_ = 0;
  patterns_added_ = 0;
  indexed_.for_each([&](MatchEntry& entry) { add_keys(entry); });
}

}  // namespace weft
