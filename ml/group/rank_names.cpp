#include "ml/group/rank_names.h"

#include <algorithm>

#include "host/base/text.h"

namespace weft::ml {

std::string name_ranks(std::span<const int> names) {
  constexpr std::size_t kMostListed = 8;
  const std::size_t listed = std::min(names.size(), kMostListed);
  std::string text = names.size() == 1 ? "rank " : "ranks ";
  for (std::size_t index = 0; index < listed; ++index) {
    const char* separator = index + 1 == names.size() ? " and " : ", ";
    text += concat(index == 0 ? "" : separator, names[index]);
  }
  return listed == names.size() ? text : concat(text, " and ", names.size() - listed, " more");
}

}  // namespace weft::ml
