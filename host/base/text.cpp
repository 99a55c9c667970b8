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

std::string to_hexadecimal(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string digits;
  for (const char character : bytes) {
    const auto byte = static_cast<unsigned char>(character);
    digits += {kDigits[byte >> 4], kDigits[byte & 15]};
  }
  return digits;
}

std::optional<std::string> from_hexadecimal(std::string_view digits) {
  std::string bytes;
  for (; !digits.empty(); digits.remove_prefix(2)) {
    unsigned char byte = 0;
    if (digits.size() < 2 ||
        std::from_chars(digits.data(), digits.data() + 2, byte, 16).ptr != digits.data() + 2) {
      return std::nullopt;
    }
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string list_ranks(std::span<const int> ranks) {
  constexpr int kMostRuns = 12;
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (int runs = 0; !ranks.empty(); ++runs) {
    if (runs == kMostRuns) {
      return concat(text, " and ", ranks.size(), " more");
    }
    std::size_t length = 1;
    while (length < ranks.size() && ranks[length] == ranks[length - 1] + 1) {
      ++length;
    }
    text += concat(runs == 0 ? "" : ", ", ranks.front(), length == 1 ? "" : concat('-', ranks[length - 1]));
    ranks = ranks.subspan(length);
  }
  return text;
}

void report(std::string_view line) {
  const std::string whole = concat("weft: ", line, '\n');
  std::fwrite(whole.data(), 1, whole.size(), stderr);
}

}  // namespace weft
