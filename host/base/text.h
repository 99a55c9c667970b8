#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace weft {

void append(std::string& text, std::string_view piece);
void append(std::string& text, const void* address);

inline void append(std::string& text, const char* piece) {
  append(text, std::string_view(piece));
}

inline void append(std::string& text, char piece) {
  text.push_back(piece);
}

template <std::integral Integer>
void append(std::string& text, Integer number) {
  text += std::to_string(number);
}

// Joins strings, integers and addresses: concat("rank ", 3).
template <class... Pieces>
std::string concat(const Pieces&... pieces) {
  std::string text;
  (append(text, pieces), ...);
  return text;
}

// Quotes a user's text for a message, with control characters escaped.
std::string quote(std::string_view text);

// The whole of `text` as a decimal number.
std::optional<std::int64_t> parse_integer(std::string_view text);

// Two lower-case digits for each byte, and back.
std::string to_hexadecimal(std::string_view bytes);
std::optional<std::string> from_hexadecimal(std::string_view digits);

// Such as "rank 3" or "ranks 0-2, 5". They are in order, and a long list is cut short.
std::string list_ranks(std::span<const int> ranks);

// Writes "weft: " and `line` to standard error in one piece.
void report(std::string_view line);

}  // namespace weft
