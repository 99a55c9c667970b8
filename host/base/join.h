#pragma once

#include <span>
#include <string>
#include <string_view>

namespace weft {

inline std::string join(std::span<const std::string> words, std::string_view separator) {
  std::string text;
  for (const std::string& word : words) {
    text += &word == words.data() ? "" : separator;
    text += word;
  }
  return text;
}

}  // namespace weft
