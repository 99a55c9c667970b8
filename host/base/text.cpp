#include "host/base/text.h"

#include <array>
#include <charconv>
#include <cstdio>

namespace weft {

void append(std::string& text, std::string_view piece) {
  text.append(piece);
}

void append(std::string& text, const void* address) {
  std::array<char, 24> digits{};
  std::snprintf(digits.data(), digits.size(), "%p", address);
  text.append(digits.data());
}

std::string quote(std::string_view text) {
  std::string result = "'";
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < 0x20 || byte == 0x7f) {
      std::array<char, 8> escape{};
      std::snprintf(escape.data(), escape.size(), "\\x%02x", byte);
      result += escape.data();
    } else {
      result += character;
    }
  }
  return result + "'";
}

std::optional<std::int64_t> parse_integer(std::string_view text) {
  std::int64_t number = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc() || stop != end) {
    return std::nullopt;
  }
  return number;
}

void report(std::string_view line) {
  const std::string whole = concat("weft: ", line, '\n');
  std::fwrite(whole.data(), 1, whole.size(), stderr);
}

}  // namespace weft
