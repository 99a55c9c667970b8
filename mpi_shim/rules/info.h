#pragma once

#include <string>
#include <utility>
#include <vector>

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

// Keys and values, in the order in which they were set.
using Info = std::vector<std::pair<std::string, std::string>>;

// Stands for supported_kinds() until the value is read. No C string can equal it.
constexpr std::string_view kDeferredKinds("\0", 1);

InfoHandle make_info(Info entries);
void set_environment_info(Info entries);
// These two are for an argument of hints, which may be MPI_INFO_NULL.
void check_hints(InfoHandle info);
std::optional<std::string> hint(InfoHandle info, std::string_view key);

void info_create(InfoHandle& info);
void info_dup(InfoHandle info, InfoHandle& newinfo);
void info_free(InfoHandle& info);
void info_set(InfoHandle info, TextIn key, TextIn value);
void info_delete(InfoHandle info, TextIn key);
void info_get(InfoHandle info, TextIn key, Integer valuelen, char* value, Integer& flag);
void info_get_string(InfoHandle info, TextIn key, Integer& buflen, char* value, Integer& flag);
void info_get_valuelen(InfoHandle info, TextIn key, Integer& valuelen, Integer& flag);
void info_get_nkeys(InfoHandle info, Integer& nkeys);
void info_get_nthkey(InfoHandle info, Integer n, TextOut key);

}  // namespace weft::mpi
