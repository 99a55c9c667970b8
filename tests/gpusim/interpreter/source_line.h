#pragma once

#include <string>
#include <string_view>

namespace weft::gpusim {

// An instruction's text for a message: up to its semicolon, on one line, in quotes.
inline std::string source_line(std::string_view text) {
  std::string line = "'";
  for (const char character : text.substr(0, text.find(';'))) {
    if (character > ' ') {
      line += character;
    } else if (line.back() != ' ') {
      line += ' ';
    }
  }
  return line + "'";
}

}  // namespace weft::gpusim
