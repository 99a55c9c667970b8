#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "host/base/status.h"

namespace weft::launcher {

// Far beyond what one node can run; it keeps sums of counts within an int.
constexpr int kMaxRanks = 1 << 20;
constexpr std::size_t kMostHostfileBytes = 16 << 20;

struct Host {
  std::string name;
  int slots = 1;
  std::optional<int> most_ranks;

  bool operator==(const Host&) const = default;
};

// In these lists a host stands once, where it was first named, with the sum of its slots. None is empty.

// Such as "a:2,b".
Result<std::vector<Host>> parse_host_list(std::string_view list);
// The forms of MPICH and of Open MPI. A failure names its line.
Result<std::vector<Host>> parse_hostfile(std::string_view text);
Result<std::vector<Host>> read_hostfile(const std::string& path);

bool is_this_machine(const Host& host);

}  // namespace weft::launcher
