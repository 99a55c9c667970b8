#include "host/topology/placement.h"

#include <algorithm>

namespace weft {
namespace {

// Each part gets one rank, and each further rank goes where it leaves the most cores per rank.
std::vector<int> ranks_per_part(const std::vector<CpuTree>& parts, int rank_count) {
  std::vector<int> counts(parts.size(), 1);
  for (auto placed = std::ssize(parts); placed < rank_count; ++placed) {
    std::size_t best = 0;
    for (std::size_t part = 1; part < parts.size(); ++part) {
      if (parts[part].core_count * (counts[best] + 1) > parts[best].core_count * (counts[part] + 1)) {
        best = part;
      }
    }
    ++counts[best];
  }
  return counts;
}

// With no more ranks than parts, each rank takes a run of whole parts.
void share_whole_parts(const CpuTree& tree, int rank_count, std::vector<CpuSet>& shares) {
  auto part = tree.parts.begin();
  int cores_left = tree.core_count;
  for (int ranks_left = rank_count; ranks_left > 0; --ranks_left) {
    CpuSet& share = shares.emplace_back();
    int cores = 0;
    // The next part is taken if its middle lies within an even share, and the later ranks can spare it.
    do {
      share.insert(share.end(), part->cpus.begin(), part->cpus.end());
      cores += part->core_count;
      ++part;
    } while (tree.parts.end() - part >= ranks_left &&
             (2 * cores + part->core_count) * ranks_left <= 2 * cores_left);
    cores_left -= cores;
    std::sort(share.begin(), share.end());
  }
}

void divide(const CpuTree& tree, int rank_count, std::vector<CpuSet>& shares) {
  if (rank_count == 1) {
    shares.push_back(tree.cpus);
  } else if (rank_count <= std::ssize(tree.parts)) {
    share_whole_parts(tree, rank_count, shares);
  } else {
    const std::vector<int> counts = ranks_per_part(tree.parts, rank_count);
    for (std::size_t part = 0; part < counts.size(); ++part) {
      divide(tree.parts[part], counts[part], shares);
    }
  }
}

}  // namespace

Result<std::vector<CpuSet>> share_cpus(const CpuSet& allowed, int rank_count, const std::string& synthetic) {
  if (rank_count <= 1 || rank_count > std::ssize(allowed)) {
    return std::vector<CpuSet>();
  }
  Result<CpuTree> tree = read_cpu_tree(allowed, synthetic);
  WEFT_TRY(tree.status());
  return rank_count <= tree->core_count ? share_cores(*tree, rank_count) : std::vector<CpuSet>();
}

std::vector<CpuSet> share_cores(const CpuTree& tree, int rank_count) {
  std::vector<CpuSet> shares;
  divide(tree, rank_count, shares);
  return shares;
}

}  // namespace weft
