#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace weft {

// The pieces between separators. As with std::getline, an empty piece counts unless it is the last.
inline std::vector<std::string> split_at(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const std::string& piece = pieces.emplace_back(text.substr(0, text.find(separator)));
    text.remove_prefix(std::min(piece.size() + 1, text.size()));
  }
  return pieces;
}

}  // namespace weft
