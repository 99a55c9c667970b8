#include "tests/coll/problem.h"

#include <numeric>

namespace weft::coll {

using enum Collective::Kind;

constexpr int kSizePeriod = 4;  // in ranks, of uneven blocks

bool Problem::sends_to_each() const {
  return kind == kScatter || kind == kScatterv || kind == kAlltoall || kind == kAlltoallv;
}

// A block in place has one size in both directions.
std::size_t Problem::block_count(int from, int to) const {
  if (!has_blocks(kind) && !(kind == kReduceScatter && has_uneven_shares)) {
    return count;
  }
  const int key = sends_to_each() ? from + (is_in_place ? 1 : 2) * to : from;
  return count * static_cast<std::size_t>((key + 1) % kSizePeriod) / (kSizePeriod - 1);
}

std::vector<std::size_t> Problem::input_blocks(int rank) const {
  const bool scatters = kind == kScatter || kind == kScatterv;
  const bool is_silent = scatters || kind == kBroadcast ? rank != root : has_root(kind) && !is_member(rank);
  if (kind == kBarrier || is_silent) {
    return {};
  }
  if (kind == kNeighbours) {
    return {count, count / 2, count};  // to the next rank, twice, and to the one before
  }
  std::vector<std::size_t> blocks;
  if (kind == kReduceScatter && border != 0) {
    // Both groups have the same total.
    blocks.assign(static_cast<std::size_t>(size - partners(rank)),
                  count * static_cast<std::size_t>(partners(rank)));
  } else if (kind == kReduceScatter || sends_to_each()) {
    for (int to = first_partner(rank); to < first_partner(rank) + partners(rank); ++to) {
      blocks.push_back(kind == kReduceScatter ? block_count(to, to) : block_count(rank, to));
    }
  } else {
    blocks.push_back(block_count(rank, rank));
  }
  return blocks;
}

std::size_t Problem::input_offset(int from, int to) const {
  const int index = to - (to < border ? 0 : border);
  if (!has_blocks(kind) && kind != kReduceScatter) {
    return static_cast<std::size_t>(index) * count;
  }
  if (sends_to_each()) {
    // Without a list of the blocks, which would make an all-to-all cubic in the ranks.
    std::size_t offset = 0;
    for (int phase = 0; phase < kSizePeriod; ++phase) {
      const auto repeats = static_cast<std::size_t>((index + kSizePeriod - 1 - phase) / kSizePeriod);
      offset += repeats * block_count(from, first_partner(from) + phase);
    }
    return offset;
  }
  const std::vector<std::size_t> blocks = input_blocks(from);
  return std::accumulate(blocks.begin(), blocks.begin() + index, std::size_t{0});
}

std::vector<Problem::Piece> Problem::pieces(int rank) const {
  const int first = first_partner(rank);
  const int previous = (rank + size - 1) % size;
  switch (kind) {
    case kBarrier:
      return {};
    case kBroadcast:
      return is_member(rank) || rank == root ? std::vector<Piece>{{root, 1, 0, count}} : std::vector<Piece>();
    case kScatter:
    case kScatterv:
      return is_member(rank)
                 ? std::vector<Piece>{{root, 1, input_offset(root, rank), block_count(root, rank)}}
                 : std::vector<Piece>();
    case kReduceScatter:
      return {{first, partners(rank), input_offset(rank, rank),
               input_blocks(rank)[static_cast<std::size_t>(rank - (rank < border ? 0 : border))]}};
    case kScan:
      return {{0, rank + 1, 0, count}};
    case kExscan:
      return rank == 0 ? std::vector<Piece>() : std::vector<Piece>{{0, rank, 0, count}};
    case kNeighbours:
      return {{previous, 1, 0, count},
              {previous, 1, count, count / 2},
              {(rank + 1) % size, 1, count + count / 2, count}};
    default:
      break;
  }
  if (has_root(kind) && rank != root) {
    return {};
  }
  if (reduces(kind)) {
    return {{first, partners(rank), 0, count}};
  }
  std::vector<Piece> all;
  all.reserve(static_cast<std::size_t>(partners(rank)));
  for (int from = first; from < first + partners(rank); ++from) {
    all.push_back({from, 1, sends_to_each() ? input_offset(from, rank) : 0, block_count(from, rank)});
  }
  return all;
}

Problem::Memory Problem::memory(int rank) const {
  const std::vector<std::size_t> blocks = input_blocks(rank);
  const std::vector<Piece> output = pieces(rank);
  const auto count_before = [&](std::size_t end) {
    return std::accumulate(output.begin(), output.begin() + static_cast<std::ptrdiff_t>(end), std::size_t{0},
                           [](std::size_t sum, const Piece& piece) { return sum + piece.count; });
  };
  Memory where{.input_count = std::accumulate(blocks.begin(), blocks.end(), std::size_t{0}),
               .output_count = count_before(output.size())};
  const bool shares = (is_in_place && kind != kNeighbours) || kind == kBroadcast;
  if (!shares || blocks.empty() || output.empty()) {
    where.output = where.input_count;
  } else if (kind == kScatter || kind == kScatterv || kind == kReduceScatter) {
    where.output = input_offset(rank, rank);
  } else if (!reduces(kind) && !sends_to_each() && kind != kBroadcast) {
    where.input = count_before(static_cast<std::size_t>(rank));
  }
  where.size = std::max(where.input + where.input_count, where.output + where.output_count);
  return where;
}

Collective Problem::call(int rank, const Buffer& array, std::size_t element_bytes, Blocks& blocks) const {
  const Memory where = memory(rank);
  const auto slice = [&](std::size_t first, std::size_t elements) {
    return Buffer{displace(array.data, static_cast<std::int64_t>(first * element_bytes)),
                  elements * element_bytes, array.space};
  };
  Collective made{.kind = kind, .root = root, .border = border};
  made.swaps = is_in_place && (kind == kAlltoall || kind == kAlltoallv);
  if (has_root(kind) && rank != root && !is_member(rank)) {
    made.root = Collective::kNoPart;
  }
  if (!has_blocks(kind)) {
    made.input = kind == kBroadcast ? Buffer() : slice(where.input, where.input_count);
    made.output = slice(where.output, where.output_count);
    if (kind != kReduceScatter || !has_uneven_shares) {
      return made;
    }
  }
  made.blocks = &blocks;
  blocks.share_offsets = {0};
  std::size_t offset = 0;
  for (const std::size_t elements : input_blocks(rank)) {
    blocks.add_input(slice(where.input + std::exchange(offset, offset + elements), elements));
    blocks.share_offsets.push_back(offset * element_bytes);
  }
  offset = 0;
  for (const Piece& piece : pieces(rank)) {
    blocks.add_output(slice(where.output + std::exchange(offset, offset + piece.count), piece.count));
    blocks.sources.push_back(piece.first_rank);
  }
  blocks.destinations = {(rank + 1) % size, (rank + 1) % size, (rank + size - 1) % size};
  return made;
}

std::string Problem::describe() const {
  return concat(name_of(kind), " of ", count, " among ", size, " ranks, root ", root,
                is_in_place ? ", in place" : "", has_uneven_shares ? ", uneven" : "",
                border != 0 ? concat(", border ", border) : "");
}

std::vector<Collective::Kind> all_kinds() {
  std::vector<Collective::Kind> kinds(Collective::kKindCount);
  for (std::size_t index = 0; index < kinds.size(); ++index) {
    kinds[index] = static_cast<Collective::Kind>(index);
  }
  return kinds;
}

}  // namespace weft::coll
