#pragma once

#include "host/layout/flat_layout.h"

namespace weft {

enum class Direction : bool { kPack, kUnpack };

// Copies the runs of an irregular list by masked moves, with which a short run of any size takes no branch.
// It starts at `piece`, of a list whose first byte is at `unit`. It stops at `last`, at a piece that is no
// short run, and at one that would end at or beyond `most_bytes`, and gives that piece. On a CPU without such
// moves it stops at once.
const Piece* copy_short_runs(Direction direction, const Piece* piece, const Piece* last, std::byte* unit,
                             std::byte* packed, std::size_t most_bytes);

}  // namespace weft
