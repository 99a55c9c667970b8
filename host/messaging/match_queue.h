// Messages mostly match in order, so a search starts at the oldest entry and usually ends there, with no
// hashing. An entry that a search passes over moves to a hash index and is never passed over again:
//
//   oldest  [ indexed ........ ][ recent ........ ]  newest
//
// A search therefore costs the same, on average, however long the queue is.

#pragma once

#include <array>
#include <memory>

#include "host/base/intrusive_list.h"
#include "host/messaging/channel.h"

namespace weft {

// The base of a posted receive or an unexpected message.
class MatchEntry : public ListNode {
 public:
  Envelope envelope;

  void leave_queue() {
    unlink();
    if (keys_.front().linked()) [[unlikely]] {
      for (Key& key : keys_) {
        key.unlink();
      }
    }
  }

 private:
  friend class MatchQueue;

  // Which parts of an envelope are wildcards, as bits.
  static constexpr unsigned kPatternCount = 4;

  struct Key : ListNode {
    MatchEntry* entry = nullptr;
    unsigned pattern = 0;
  };

  std::uint64_t age_order_ = 0;
  std::array<Key, kPatternCount> keys_;
};

class MatchQueue {
 public:
  enum class Holds : std::uint8_t {
    kReceives,  // entries may have wildcards; a search is for a message's envelope
    kMessages,  // the other way round
  };

  explicit MatchQueue(Holds holds) : holds_(holds) {}

  bool empty() const { return recent_.empty() && indexed_.empty(); }
  void push_back(MatchEntry& entry) { recent_.push_back(entry); }

  // Null if there is none, and also if it is in the index.
  MatchEntry* oldest_if_recent() const { return indexed_.empty() ? recent_.first() : nullptr; }
  // The oldest entry that matches, or null. It stays in the queue.
  MatchEntry* find(const Envelope& envelope) {
    MatchEntry* oldest = recent_.first();
    if (indexed_.empty() && (oldest == nullptr || matches(*oldest, envelope))) [[likely]] {
      return oldest;
    }
    return search(envelope);
  }

  // `visit` may take the entry that it is given out of the queue, but no other.
  template <class Visitor>
  void for_each(Visitor visit) const {
    indexed_.for_each(visit);
    recent_.for_each(visit);
  }

  // How many entries searches have looked at or indexed, beyond the first.
  std::uint64_t search_steps() const { return search_steps_; }

 private:
  bool matches(const MatchEntry& entry, const Envelope& envelope) const {
    return holds_ == Holds::kReceives ? entry.envelope.accepts(envelope) : envelope.accepts(entry.envelope);
  }

  MatchEntry* search(const Envelope& envelope);
  MatchEntry* search_index(const Envelope& envelope);
  MatchEntry* first_with_key(const Envelope& key);
  IntrusiveList<MatchEntry::Key>& bucket_of(const Envelope& key) const;
  void add_keys(MatchEntry& entry);
  void rebuild_index();

  Holds holds_;
  IntrusiveList<MatchEntry> indexed_;
  IntrusiveList<MatchEntry> recent_;
  std::unique_ptr<IntrusiveList<MatchEntry::Key>[]> buckets_;  // each in the order of age
  std::size_t bucket_count_ = 0;
  std::size_t keys_added_ = 0;    // since the last rebuild
  unsigned patterns_added_ = 0;   // likewise, a bit for each
  unsigned patterns_sought_ = 0;  // among messages, since the index was last empty
  std::uint64_t entries_indexed_ = 0;
  std::uint64_t search_steps_ = 0;
};

}  // namespace weft
