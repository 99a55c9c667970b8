#pragma once

#include <bit>
#include <memory>

#include "host/base/intrusive_list.h"
#include "host/messaging/channel.h"

namespace weft {

// A hash table of borrowed entries, in which those of one envelope keep their order. A wildcard is a value
// like any other. Entries leave without telling the table, which grows when its searches get long.
class EnvelopeTable {
 public:
  struct Entry : ListNode {
    Envelope envelope;
  };

  [[gnu::always_inline]] void push_back(Entry& entry, const Envelope& envelope) {
    entry.envelope = envelope;
    bucket_of(envelope).push_back(entry);
  }

  // The oldest with that envelope, or null. It makes no call, and gets slow unless the caller sees to fit().
  [[gnu::always_inline]] Entry* find(const Envelope& envelope) {
    return bucket_of(envelope).find([&](const Entry& entry) {
      if (entry.envelope == envelope) [[likely]] {
        return true;
      }
      ++search_steps_;
      return false;
    });
  }

  // Once searches have cost as much as counting the entries does.
  bool needs_fitting() const { return search_steps_ > steps_at_next_fit_; }
  void fit() {
    if (needs_fitting()) [[unlikely]] {
      fit_to_entries();
    }
  }

  // `visit` may unlink the entry that it is given, but no other.
  template <class Visitor>
  void for_each(Visitor visit) const {
    for (std::size_t index = 0; index < bucket_count(); ++index) {
      buckets_[index].for_each(visit);
    }
  }

  // How many entries searches have passed over.
  std::uint64_t search_steps() const { return search_steps_; }

 private:
  using Bucket = IntrusiveList<Entry>;
  static constexpr int kLeastBits = 8;

  std::size_t bucket_count() const { return std::size_t{1} << (64 - shift_); }

  // Knuth's multiplicative hash. The halves of the factor are the fractions of the square root of 2 and of
  // the golden ratio, so runs of sources and of tags both spread more evenly than chance would.
  Bucket& bucket_of(const Envelope& envelope) const {
    return buckets_[(static_cast<std::uint64_t>(envelope.context) + envelope.source_and_tag()) *
                        0x6a09e6679e3779b9 >>
                    shift_];
  }

  void fit_to_entries();

  std::unique_ptr<Bucket[]> buckets_ = std::make_unique<Bucket[]>(std::size_t{1} << kLeastBits);
  int shift_ = 64 - kLeastBits;
  std::uint64_t search_steps_ = 0;
  std::uint64_t steps_at_next_fit_ = bucket_count();
};

}  // namespace weft
