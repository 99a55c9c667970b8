// The two queues of tag matching, in MPI's order. Each is a hash table, so a search costs the same, on
// average, however long the queue is and in whatever order its entries are taken. Wildcards cost a few more
// look-ups, and only while they are in use. Both queues borrow their entries.

#pragma once

#include <array>

#include "host/messaging/envelope_table.h"

namespace weft {

// Which parts of an envelope are wildcards, as bits.
constexpr unsigned kWildcardPatterns = 4;

// A receive is in the table under its own envelope. A message looks there for each pattern that is in use.
class PostedQueue {
 public:
  class Entry : public EnvelopeTable::Entry {
   public:
    void leave_queue() {
      unlink();
      among_wildcards_.unlink();
    }

   private:
    friend class PostedQueue;

    std::uint64_t age_ = 0;  // orders it against the receives with wildcards
    ListNode among_wildcards_;
  };

  void push_back(Entry& entry, const Envelope& wanted);
  // Takes out the oldest that accepts the envelope. Null if there is none.
  Entry* take(const Envelope& sent) {
    table_.fit();
    if (!wildcards_.empty()) [[unlikely]] {
      return take_among_wildcards(sent);
    }
    Entry* found = find_exactly(sent);
    if (found != nullptr) {
      found->unlink();
    }
    return found;
  }

  // These two make no call. The first is for an envelope with no wildcard, the second for a plain queue, and
  // leaves it to the caller to unlink what it finds.
  [[gnu::always_inline]] void push_back_exactly(Entry& entry, const Envelope& wanted) {
    entry.age_ = clock_;
    table_.push_back(entry, wanted);
  }
  [[gnu::always_inline]] Entry* find_exactly(const Envelope& sent) {
    return static_cast<Entry*>(table_.find(sent));
  }
  bool is_plain() const { return wildcards_.empty() && !table_.needs_fitting(); }

  // In no order. `visit` may take the entry that it is given out of the queue, but no other.
  template <class Visitor>
  void for_each(Visitor visit) const {
    table_.for_each([&](EnvelopeTable::Entry& entry) { visit(static_cast<Entry&>(entry)); });
  }

  std::uint64_t search_steps() const { return table_.search_steps(); }

 private:
  Entry* take_among_wildcards(Envelope sent);

  EnvelopeTable table_;
  IntrusiveList<ListNode> wildcards_;
  unsigned patterns_ = 0;  // a bit for each that has been posted since there were no wildcards
  std::uint64_t clock_ = 0;
};

// A message is in the table under its own envelope, and under each pattern that has had to be searched for.
class UnexpectedQueue {
 public:
  // Keeps an entry in the order of arrival. While it is out of the queue, its owner may use this.
  struct Link : ListNode {};

  class Entry : public EnvelopeTable::Entry, public Link {
   public:
    [[gnu::always_inline]] void leave_queue() {
      EnvelopeTable::Entry::unlink();
      Link::unlink();
      if (aliases_ != nullptr) [[unlikely]] {
        for (Alias& alias : *aliases_) {
          alias.unlink();
        }
      }
    }

   private:
    friend class UnexpectedQueue;

    struct Alias : EnvelopeTable::Entry {
      UnexpectedQueue::Entry* owner = nullptr;
    };

    std::unique_ptr<std::array<Alias, kWildcardPatterns - 1>> aliases_;
  };

  bool empty() const { return in_order_.empty(); }

  void push_back(Entry& entry, const Envelope& sent) {
    if (!is_plain()) [[unlikely]] {
      prepare_for(entry, sent);
    }
    push_back_plainly(entry, sent);
  }
  // The oldest that a receive would accept, or null. It stays in the queue.
  Entry* find(const Envelope& wanted);

  // These two make no call, and are for a plain queue and an envelope with no wildcard.
  [[gnu::always_inline]] void push_back_plainly(Entry& entry, const Envelope& sent) {
    table_.push_back(entry, sent);
    in_order_.push_back(static_cast<Link&>(entry));
  }
  [[gnu::always_inline]] Entry* find_exactly(const Envelope& wanted) {
    return static_cast<Entry*>(table_.find(wanted));
  }
  bool is_plain() const { return patterns_ == 0 && !table_.needs_fitting(); }

  // Oldest first. `visit` may take the entry that it is given out of the queue, but no other.
  template <class Visitor>
  void for_each(Visitor visit) const {
    in_order_.for_each([&](Link& link) { visit(static_cast<Entry&>(link)); });
  }

  std::uint64_t search_steps() const { return table_.search_steps(); }

 private:
  Entry* find_by_wildcard(Envelope wanted);
  void prepare_for(Entry& entry, Envelope sent);
  static void make_room_for_aliases(Entry& entry);
  void add_alias(Entry& entry, const Envelope& sent, unsigned pattern);

  EnvelopeTable table_;
  IntrusiveList<Link> in_order_;
  unsigned patterns_ = 0;  // a bit for each under which all entries have an alias
};

}  // namespace weft
