#pragma once

#include <span>
#include <string>

namespace weft::ml {

// The subject of a sentence, such as "rank 3" or "ranks 1, 2 and 5". A long list is cut short.
std::string name_ranks(std::span<const int> names);

}  // namespace weft::ml
