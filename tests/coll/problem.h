#pragma once

#include <string>
#include <vector>

#include "coll/collective.h"

namespace weft::coll {

// A collective call of all ranks, and what it must give, with no algorithm. Sizes count elements.
struct Problem {
  // A stretch of an output: the combination, in order, of one stretch of several ranks' inputs.
  struct Piece {
    int first_rank;
    int ranks;
    std::size_t offset;
    std::size_t count;
  };
  // Where a rank's buffers lie in one array.
  struct Memory {
    std::size_t input = 0;
    std::size_t input_count = 0;
    std::size_t output = 0;
    std::size_t output_count = 0;
    std::size_t size = 0;
  };

  std::vector<Piece> pieces(int rank) const;
  Memory memory(int rank) const;
  // For that array. It fills `blocks` if the call has any.
  Collective call(int rank, const Buffer& array, std::size_t element_bytes, Blocks& blocks) const;
  std::string describe() const;

  Collective::Kind kind = Collective::Kind::kBarrier;
  int size = 1;
  int root = 0;
  std::size_t count = 0;  // of a block, or of the largest
  bool is_in_place = false;
  bool has_uneven_shares = false;  // if it is a reduce-scatter
  int border = 0;

 private:
  int first_partner(int rank) const { return rank < border ? border : 0; }
  int partners(int rank) const { return rank < border || border == 0 ? size - border : border; }
  bool is_member(int rank) const { return border == 0 || (rank < border) != (root < border); }
  bool sends_to_each() const;
  std::size_t block_count(int from, int to) const;
  std::vector<std::size_t> input_blocks(int rank) const;
  std::size_t input_offset(int from, int to) const;
};

// In the order of the enumeration.
std::vector<Collective::Kind> all_kinds();

}  // namespace weft::coll
