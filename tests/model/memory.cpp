#include "tests/model/memory.h"

#include <algorithm>
#include <stdexcept>

#include "host/base/hash.h"
#include "host/base/text.h"

namespace weft::model {

Memory::Memory(Bytes bytes) : bytes_(bytes), last_seen_(bytes.begin(), bytes.end()) {
  for (int thread = 0; thread < kMaxThreads; ++thread) {
    views_[thread].clock[thread] = 1;
    histories_[thread] = scramble(thread + 1);
  }
}

int Memory::option_count(int thread, const void* atomic) {
  const int location = index_of(atomic);
  return static_cast<int>(locations_[location].order.size()) -
         place_of(location, views_[thread].oldest[location]);
}

std::uint64_t Memory::load(int thread, const void* atomic, int option, bool acquires) {
  const int location = index_of(atomic);
  const StoreId id = locations_[location].order.rbegin()[option];
  views_[thread].oldest[location] = id;
  if (acquires) {
    acquire(thread, stores_[id].released);
  }
  remember(thread, stores_[id].name);
  return stores_[id].value;
}

void Memory::store(int thread, const void* atomic, int option, std::uint64_t value, bool releases) {
  const int location = index_of(atomic);
  const auto id = static_cast<StoreId>(stores_.size());
  std::vector<StoreId>& order = locations_[location].order;
  order.insert(order.end() - option, id);
  views_[thread].oldest[location] = id;
  remember(thread, value);
  stores_.push_back({value, histories_[thread], releases ? release(thread) : View()});
}

View Memory::release(int thread) {
  const View view = views_[thread];
  ++views_[thread].clock[thread];
  return view;
}

void Memory::acquire(int thread, const View& view) {
  View& own = views_[thread];
  for (int other = 0; other < kMaxThreads; ++other) {
    own.clock[other] = std::max(own.clock[other], view.clock[other]);
  }
  for (int location = 0; location < std::ssize(locations_); ++location) {
    if (place_of(location, view.oldest[location]) > place_of(location, own.oldest[location])) {
      own.oldest[location] = view.oldest[location];
    }
  }
}

void Memory::find_writes(int thread) {
  const std::size_t size = bytes_.size();
  for (std::size_t begin = 0;
       begin < size && std::memcmp(&bytes_[begin], &last_seen_[begin], size - begin) != 0;) {
    while (bytes_[begin] == last_seen_[begin]) {
      ++begin;
    }
    std::size_t end = begin;
    for (; end < size && bytes_[end] != last_seen_[end]; ++end) {
      last_seen_[end] = bytes_[end];
    }
    add_access(thread, begin, end, true);
    begin = end;
  }
}

void Memory::note_read(int thread, Bytes bytes) {
  const auto begin = static_cast<std::size_t>(bytes.data() - bytes_.data());
  add_access(thread, begin, begin + bytes.size(), false);
}

void Memory::remember(int thread, std::uint64_t fact) {
  histories_[thread] = hash_combine(histories_[thread], fact);
}

std::uint64_t Memory::fingerprint() const {
  std::uint64_t sum = 0;
  for (const std::uint64_t history : histories_) {
    sum += history;
  }
  for (const Location& location : locations_) {
    std::uint64_t order = 0;
    for (const StoreId id : location.order) {
      order = hash_combine(order, stores_[id].name);
    }
    sum += order;
  }
  return sum;
}

int Memory::index_of(const void* atomic) {
  for (int index = 0; index < std::ssize(locations_); ++index) {
    if (locations_[index].address == atomic) {
      return index;
    }
  }
  if (locations_.size() == kMaxAtomics) {
    throw std::length_error("the program has more than kMaxAtomics atomics");
  }
  locations_.push_back({atomic});
  return static_cast<int>(locations_.size()) - 1;
}

int Memory::place_of(int location, StoreId store) const {
  const std::vector<StoreId>& order = locations_[location].order;
  return static_cast<int>(std::find(order.begin(), order.end(), store) - order.begin());
}

void Memory::add_access(int thread, std::size_t begin, std::size_t end, bool is_write) {
  const View& view = views_[thread];
  for (const Access& earlier : accesses_) {
    const std::size_t first_shared = std::max(begin, earlier.begin);
    if (first_shared < std::min(end, earlier.end) && (is_write || earlier.is_write) &&
        earlier.time > view.clock[earlier.thread] && race_.empty()) {
      race_ = concat("data race on byte ", first_shared, ": thread ", earlier.thread,
                     earlier.is_write ? " writes" : " reads", " and thread ", thread,
                     is_write ? " writes" : " reads");
    }
  }
  accesses_.push_back({begin, end, thread, view.clock[thread], is_write});
}

}  // namespace weft::model
