#include "tools/mpiexec/escaping.h"

#include <cctype>

#include "host/base/text.h"

namespace weft::launcher {

std::string escape_word(std::string_view word) {
  std::string escaped = "+";
  for (const char each : word) {
    const bool is_plain = std::isalnum(static_cast<unsigned char>(each)) != 0 ||
                          std::string_view("-_./").find(each) != std::string_view::npos;
    escaped += is_plain ? std::string{each} : concat('%', to_hexadecimal({&each, 1}));
  }
  return escaped;
}

std::optional<std::string> unescape_word(std::string_view escaped) {
  if (!escaped.starts_with('+')) {
    return std::nullopt;
  }
  std::string word;
  escaped.remove_prefix(1);
  while (!escaped.empty()) {
    if (escaped.front() != '%') {
      word += escaped.front();
      escaped.remove_prefix(1);
      continue;
    }
    const std::string byte = from_hexadecimal(escaped.substr(1, 2)).value_or("");
    if (byte.empty()) {
      return std::nullopt;
    }
    word += byte;
    escaped.remove_prefix(3);
  }
  return word;
}

}  // namespace weft::launcher
