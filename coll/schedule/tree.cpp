#include "coll/schedule/tree.h"

#include <algorithm>

namespace weft::coll {

Tree TreeCache::tree(Tree::Form form, const Ranks& ranks) {
  const std::tuple key(form, ranks.size(), ranks.self());
  auto entry = known_.find(key);
  if (entry == known_.end()) {
    entry = known_.emplace(key, links_of(form, ranks.size(), ranks.self())).first;
  }
  const Links& links = entry->second;
  return {ranks, links.parent, links.children, links.end};
}

TreeCache::Links TreeCache::links_of(Tree::Form form, int size, int place) {
  switch (form) {
    case Tree::Form::kBinomial:
      return knomial(size, place, 2);
    case Tree::Form::kQuadnomial:
      return knomial(size, place, 4);
    case Tree::Form::kFlat:
      return knomial(size, place, size + 1);
    case Tree::Form::kChain:
      break;
  }
  return chain(size, place);
}

TreeCache::Links TreeCache::knomial(int size, int place, int radix) {
  Links links{.end = size};
  for (std::int64_t stride = 1; stride < size; stride *= radix) {
    if (const std::int64_t past_parent = place % (stride * radix); past_parent != 0) {
      links.parent = static_cast<int>(place - past_parent);
      links.end = static_cast<int>(std::min<std::int64_t>(place + stride, size));
      break;
    }
    const std::int64_t end = std::min<std::int64_t>(place + stride * radix, size);
    for (std::int64_t child = place + stride; child < end; child += stride) {
      links.children.push_back(static_cast<int>(child));
    }
  }
  return links;
}

TreeCache::Links TreeCache::chain(int size, int place) {
  Links links{.parent = place == 0 ? Tree::kNoParent : place - 1, .end = size};
  if (place + 1 < size) {
    links.children.push_back(place + 1);
  }
  return links;
}

}  // namespace weft::coll
