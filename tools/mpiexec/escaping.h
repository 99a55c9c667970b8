// Engines give a meaning to words such as ":" and to quotes, so the user's travel in a form that has none.

#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weft::launcher {

std::string escape_word(std::string_view word);
std::optional<std::string> unescape_word(std::string_view escaped);

}  // namespace weft::launcher
