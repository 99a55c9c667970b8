#pragma once

#include <span>
#include <vector>

namespace weft::coll {

// Some ranks of a team, in the order in which a pattern sees them. Patterns speak of places in this list, so
// one can run on a node, among the leaders or from any root, inside another.
class Ranks {
 public:
  static Ranks range(int first, int count, int own_rank) { return {nullptr, first, count, own_rank - first}; }
  // The list outlives this object.
  static Ranks listed(std::span<const int> ranks, int own_rank);

  // The same ring, starting at that place.
  Ranks from(int place) const {
    Ranks rotated = *this;
    rotated.start_ = (start_ + place) % size_;
    rotated.self_ = (self_ - place + size_) % size_;
    return rotated;
  }

  int size() const { return size_; }
  int self() const { return self_; }
  int operator[](int place) const {
    const int index = (start_ + place) % size_;
    return list_ != nullptr ? list_[index] : first_ + index;
  }
  // The place that is `distance`, at most one lap, ahead of this rank's. A negative one is behind.
  int place_ahead(int distance) const { return (self_ + distance + size_) % size_; }
  int ahead(int distance) const { return (*this)[place_ahead(distance)]; }

 private:
  Ranks(const int* list, int first, int size, int self)
      : list_(list), first_(first), size_(size), self_(self) {}

  const int* list_;
  int first_;
  int size_;
  int self_;
  int start_ = 0;
};

// Consecutive ranks in a list, whose equal blocks can travel as one message.
struct Run {
  int index;
  int rank;
  int count;
};

std::vector<Run> runs_in(std::span<const int> ranks);

}  // namespace weft::coll
