#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <tuple>
#include <vector>

#include "coll/schedule/ranks.h"

namespace weft::coll {

// One place's links in a tree whose top is place 0. Each subtree is a range of places, so a reduction that
// follows it keeps their order.
struct Tree {
  enum class Form : std::uint8_t { kBinomial, kQuadnomial, kFlat, kChain };

  static constexpr int kNoParent = -1;

  Ranks ranks;
  int parent = kNoParent;
  std::span<const int> children;  // ascending
  int end = 0;                    // of this place's subtree
};

// Works out each tree's links once. They depend only on its form, its size and the place in it, so a rank has
// at most one entry for each form, level and root.
class TreeCache {
 public:
  // The tree borrows from this object.
  Tree tree(Tree::Form form, const Ranks& ranks);

 private:
  struct Links {
    int parent = Tree::kNoParent;
    std::vector<int> children;
    int end = 0;
  };

  static Links links_of(Tree::Form form, int size, int place);
  static Links knomial(int size, int place, int radix);
  static Links chain(int size, int place);

  std::map<std::tuple<Tree::Form, int, int>, Links> known_;
};

}  // namespace weft::coll
