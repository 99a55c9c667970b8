#pragma once

#include "tools/weft/arena.h"

namespace weft::tools {

// Times the arena's methods of the collectives that have one size, up to `largest_bytes` in a rank's buffer,
// and adds the fastest to `tuning`, which is for Tuning::overlay(). Collective; rank 0 prints its progress.
Status measure_collectives(coll::Team& team, Arena& arena, std::size_t largest_bytes, coll::Tuning& tuning);

}  // namespace weft::tools
