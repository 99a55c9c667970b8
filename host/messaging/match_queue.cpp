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

MatchEntry* MatchQueue::search(const Envelope& envelope) {
  if (MatchEntry* found = indexed_.empty() ? nullptr : search_index(envelope)) {
    return found;
  }
  MatchEntry* entry = nullptr;
  while ((entry = recent_.first()) != nullptr && !matches(*entry, envelope)) {
    if (keys_added_ >= bucket_count_) {
      rebuild_index();
    }
    entry->unlink();
    entry->age_order_ = entries_indexed_++;
    indexed_.push_back(*entry);
    add_keys(*entry);
  }
  return entry;
}

// A message is indexed under each receive that would accept it, and a receive only as itself.
MatchEntry* MatchQueue::search_index(const Envelope& envelope) {
  if (holds_ == Holds::kMessages) {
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
  return buckets_[scramble(static_cast<std::uint64_t>(key.context) + source_and_tag) & (bucket_count_ - 1)];
}

void MatchQueue::add_keys(MatchEntry& entry) {
  ++search_steps_;
  const unsigned key_count = holds_ == Holds::kMessages ? MatchEntry::kPatternCount : 1;
  for (unsigned index = 0; index < key_count; ++index) {
    MatchEntry::Key& key = entry.keys_[index];
    key.entry = &entry;
    key.pattern = index | pattern_of(entry.envelope);
    bucket_of(with_wildcards(entry.envelope, key.pattern)).push_back(key);
    patterns_added_ |= 1U << key.pattern;
  }
  keys_added_ += key_count;
}

// Entries leave without telling the queue, so it counts them anew from time to time, and fits the index to
// them.
void MatchQueue::rebuild_index() {
  constexpr std::size_t kLeastBuckets = 256;

  std::size_t keys = 0;
  indexed_.for_each([&](MatchEntry& entry) {
    for (MatchEntry::Key& key : entry.keys_) {
      keys += key.linked() ? 1 : 0;
      key.unlink();
    }
  });
  if (const std::size_t wanted = std::max(std::bit_ceil(2 * keys), kLeastBuckets); wanted != bucket_count_) {
    buckets_ = std::make_unique<IntrusiveList<MatchEntry::Key>[]>(wanted);
    bucket_count_ = wanted;
  }
  keys_added_ = 0;
  patterns_added_ = 0;
  indexed_.for_each([&](MatchEntry& entry) { add_keys(entry); });
}

}  // namespace weft
