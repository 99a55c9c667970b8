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
  for (escaped.remove_prefix(1); !escaped.empty(); escaped.remove_prefix(escaped.front() == '%' ? 3 : 1)) {
    const std::string byte = escaped.front() == '%' ? from_hexadecimal(escaped.substr(1, 2)).value_or("")
                                                    : std::string{escaped.front()};
    if (byte.empty()) {
      return std::nullopt;
    }
    word += byte;
  }
  return word;
}

}  // namespace weft::launcher
