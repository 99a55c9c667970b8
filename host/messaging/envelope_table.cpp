#include "host/messaging/envelope_table.h"

#include <algorithm>
#include <utility>

namespace weft {

void EnvelopeTable::fit_to_entries() {
  constexpr std::size_t kBucketsPerEntry = 4;

  std::size_t entries = 0;
  for_each([&](const Entry& /*entry*/) { ++entries; });
  const std::size_t old_count = bucket_count();
  const std::size_t new_count = std::max(old_count, std::bit_ceil(kBucketsPerEntry * entries));
  steps_at_next_fit_ = search_steps_ + new_count;
  if (new_count == old_count) {
    return;
  }
  const std::unique_ptr<Bucket[]> buckets = std::exchange(buckets_, std::make_unique<Bucket[]>(new_count));
  shift_ = std::countl_zero(new_count) + 1;
  for (std::size_t index = 0; index < old_count; ++index) {
    buckets[index].for_each([&](Entry& entry) {
      entry.unlink();
      bucket_of(entry.envelope).push_back(entry);
    });
  }
}

}  // namespace weft
