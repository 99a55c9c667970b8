#include "coll/schedule/shape.h"

#include <algorithm>
#include <unordered_map>

#include "coll/widening.h"

namespace weft::coll {
namespace {

Slice equal_blocks(Slice::Area area, std::size_t whole_bytes, int partners, int first, int count) {
  const std::size_t block_bytes = whole_bytes / static_cast<std::size_t>(partners);
  return {area, static_cast<std::size_t>(first) * block_bytes, static_cast<std::size_t>(count) * block_bytes};
}

Slice own_block(Slice::Area area, const std::vector<View>& blocks, int index) {
  return {area, 0, blocks[static_cast<std::size_t>(index)].size, static_cast<std::uint32_t>(index)};
}

}  // namespace

Placement::Placement(std::span<const std::uint64_t> nodes) {
  std::unordered_map<std::uint64_t, int> numbers;
  for (const std::uint64_t node : nodes) {
    const auto [entry, is_new] = numbers.try_emplace(node, node_count());
    if (is_new) {
      members.emplace_back();
    }
    members[static_cast<std::size_t>(entry->second)].push_back(static_cast<int>(node_of.size()));
    node_of.push_back(entry->second);
  }
  for (const std::vector<int>& node : members) {
    most_on_a_node = std::max(most_on_a_node, node.size());
  }
  is_in_rank_order = std::ranges::is_sorted(node_of);
}

std::vector<int> Placement::first_ranks() const {
  std::vector<int> ranks;
  ranks.reserve(members.size());
  for (const std::vector<int>& node : members) {
    ranks.push_back(node.front());
  }
  return ranks;
}

Shape Shape::of(const Collective& call, int rank, const Placement& placement, std::size_t segment_bytes) {
  const std::size_t widening = Widening::factor_for(call.combination);
  return {.kind = call.kind,
          .size = static_cast<int>(placement.node_of.size()),
          .root = call.root,
          .border = call.border,
          .size_bytes = call.size_bytes() * widening,
          .element_bytes = reduces(call.kind) ? call.combination.element_bytes() * widening : 1,
          .widening = widening,
          .segment_bytes = segment_bytes,
          .commutes = call.combination.commutes(),
          .swaps = call.swaps,
          .placement = &placement,
          .rank = rank,
          .input_bytes = call.input.size * widening,
          .output_bytes = call.output.size * widening,
          .blocks = call.blocks};
}

Slice Shape::input_block(int partner, int count) const {
  return has_blocks(kind) ? own_block(Slice::Area::kInputBlock, blocks->inputs, partner)
                          : equal_blocks(Slice::Area::kInput, input_bytes, partners(), partner, count);
}

Slice Shape::output_block(int partner, int count) const {
  return has_blocks(kind) ? own_block(Slice::Area::kOutputBlock, blocks->outputs, partner)
                          : equal_blocks(Slice::Area::kOutput, output_bytes, partners(), partner, count);
}

int Shape::partners() const {
  return rank < border || border == 0 ? size - border : border;
}

Slice Shape::share(int owner, int ranks) const {
  if (blocks == nullptr) {
    return equal_blocks(Slice::Area::kInput, input_bytes, ranks, owner, 1);
  }
  const std::size_t* offsets = &blocks->share_offsets[static_cast<std::size_t>(owner)];
  return {Slice::Area::kInput, offsets[0] * widening, (offsets[1] - offsets[0]) * widening};
}

std::size_t Shape::segment(std::size_t multiple) const {
  return std::max<std::size_t>(segment_bytes * multiple / element_bytes, 1) * element_bytes;
}

Tree::Form Shape::form_across(Tree::Form usual) const {
  if (!placement->clients) {
    return usual;
  }
  return placement->node_count() <= placement->clients->most_linear ? Tree::Form::kFlat
                                                                    : Tree::Form::kBinomial;
}

std::size_t Shape::whole_bytes() const {
  if (kind == Collective::Kind::kAllgatherv) {
    std::size_t sum = 0;
    for (const View& block : blocks->outputs) {
      sum += block.size;
    }
    return sum;
  }
  return kind == Collective::Kind::kAlltoall ? size_bytes : size_bytes * static_cast<std::size_t>(size);
}

}  // namespace weft::coll
