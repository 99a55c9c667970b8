#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weft::tools {

using Table = std::vector<std::vector<std::string>>;

void print(std::string_view text);
// Indented, with its columns lined up.
void print_table(const Table& rows);

}  // namespace weft::tools
