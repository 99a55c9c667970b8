#include "mpi_shim/rules/groups.h"

#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

// Each known peer's rank in `group`, or MPI_UNDEFINED. It keeps the set operations linear.
std::vector<Integer> ranks_by_peer(const Group& group) {
  std::vector<Integer> ranks(process().lane().peers().size(), symbol::kUndefined);
  for (int rank = 0; rank < group.size(); ++rank) {
    ranks[index_of(group[rank])] = rank;
  }
  return ranks;
}

GroupHandle derive_group(GroupHandle parent, Group members) {
  return make_group(std::make_shared<const Group>(std::move(members)), session_of(parent));
}

int rank_at(ArrayIn<Integer> ranks, Integer index, const char* name, const Group& group) {
  const Integer rank = ranks[index];
  if (rank < 0 || rank >= group.size()) {
    reject(ErrorClass::kRank, name, "[", index, "] is ", to_text(rank), ", but the group has ", group.size(),
           " ranks");
  }
  return static_cast<int>(rank);
}

Group select(const Group& group, ArrayIn<Integer> ranks) {
  std::vector<int> chosen;
  std::vector<bool> seen(group.members().size());
  for (Integer index = 0; index < ranks.size; ++index) {
    const int rank = rank_at(ranks, index, "ranks", group);
    if (seen[static_cast<std::size_t>(rank)]) {
      reject(ErrorClass::kRank, "ranks[", index, "] is ", rank, ", which is listed twice");
    }
    seen[static_cast<std::size_t>(rank)] = true;
    chosen.push_back(rank);
  }
  return group.subset(chosen);
}

// A range is a first rank, a last and a stride. The last need not be a rank if the stride steps over it.
Group select_ranges(const Group& group, Integer n, const int (*ranges)[3]) {
  check_not_negative(n, "n");
  std::vector<int> chosen;
  std::vector<bool> seen(group.members().size());
  for (Integer index = 0; index < n; ++index) {
    const int* range = non_null(ranges, "ranges")[index];
    const Integer first = range[0];
    const Integer last = range[1];
    const Integer stride = range[2];
    const auto refuse = [&](ErrorClass error_class, auto... complaint) {
      reject(error_class, "ranges[", index, "] is (", first, ", ", last, ", ", stride, "), ", complaint...);
    };
    if (stride == 0 || (stride > 0 ? last < first : last > first)) {
      refuse(ErrorClass::kArg, "whose stride does not lead from the first rank to the last");
    }
    for (Integer rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
      if (rank < 0 || rank >= group.size()) {
        refuse(ErrorClass::kRank, "but the group has ", group.size(), " ranks");
      }
      if (seen[static_cast<std::size_t>(rank)]) {
        refuse(ErrorClass::kRank, "which lists rank ", rank, " a second time");
      }
      seen[static_cast<std::size_t>(rank)] = true;
      chosen.push_back(static_cast<int>(rank));
    }
  }
  return group.subset(chosen);
}

}  // namespace

const std::shared_ptr<const Group>& group_of(GroupHandle group, const char* name) {
  return process().groups.get(group, name).members;
}

SessionHandle session_of(GroupHandle group) {
  return process().groups.get(group, "group").session;
}

GroupHandle make_group(std::shared_ptr<const Group> group, SessionHandle session) {
  if (group->size() == 0) {
    return predefined::kGroupEmpty;
  }
  const GroupHandle handle = process().groups.add();
  process().groups[handle] = {std::move(group), session};
  return handle;
}

Integer compare(const Group& first, const Group& second) {
  if (first == second) {
    return symbol::kIdent;
  }
  const bool same_members = first.size() == second.size() && difference(first, second).size() == 0;
  return same_members ? symbol::kSimilar : symbol::kUnequal;
}

Group difference(const Group& first, const Group& second) {
  const std::vector<Integer> in_second = ranks_by_peer(second);
  std::vector<Peer> members;
  for (const Peer peer : first.members()) {
    if (in_second[index_of(peer)] == symbol::kUndefined) {
      members.push_back(peer);
    }
  }
  return Group(std::move(members));
}

void group_size(GroupHandle group, Integer& size) {
  size = group_of(group, "group")->size();
}

void group_rank(GroupHandle group, Integer& rank) {
  const std::optional<int> found = group_of(group, "group")->rank_of(PeerTable::self());
  rank = found ? *found : symbol::kUndefined;
}

void group_translate_ranks(GroupHandle group1, Integer n, ArrayIn<Integer> ranks1, GroupHandle group2,
                           ArrayOut<Integer> ranks2) {
  const Group& from = *group_of(group1, "group1");
  const std::vector<Integer> translations = ranks_by_peer(*group_of(group2, "group2"));
  for (Integer index = 0; index < n; ++index) {
    if (ranks1[index] == symbol::kProcNull) {
      ranks2.set(index, symbol::kProcNull);
    } else {
      ranks2.set(index, translations[index_of(from[rank_at(ranks1, index, "ranks1", from)])]);
    }
  }
}

void group_compare(GroupHandle group1, GroupHandle group2, Integer& result) {
  result = compare(*group_of(group1, "group1"), *group_of(group2, "group2"));
}

void group_union(GroupHandle group1, GroupHandle group2, GroupHandle& newgroup) {
  newgroup = derive_group(group1, group_of(group1, "group1")->merged_with(*group_of(group2, "group2")));
}

void group_intersection(GroupHandle group1, GroupHandle group2, GroupHandle& newgroup) {
  const Group& first = *group_of(group1, "group1");
  newgroup = derive_group(group1, difference(first, difference(first, *group_of(group2, "group2"))));
}

void group_difference(GroupHandle group1, GroupHandle group2, GroupHandle& newgroup) {
  newgroup = derive_group(group1, difference(*group_of(group1, "group1"), *group_of(group2, "group2")));
}

void group_incl(GroupHandle group, Integer /*n*/, ArrayIn<Integer> ranks, GroupHandle& newgroup) {
  newgroup = derive_group(group, select(*group_of(group, "group"), ranks));
}

void group_excl(GroupHandle group, Integer /*n*/, ArrayIn<Integer> ranks, GroupHandle& newgroup) {
  const Group& whole = *group_of(group, "group");
  newgroup = derive_group(group, difference(whole, select(whole, ranks)));
}

void group_range_incl(GroupHandle group, Integer n, const int (*ranges)[3], GroupHandle& newgroup) {
  newgroup = derive_group(group, select_ranges(*group_of(group, "group"), n, ranges));
}

void group_range_excl(GroupHandle group, Integer n, const int (*ranges)[3], GroupHandle& newgroup) {
  const Group& whole = *group_of(group, "group");
  newgroup = derive_group(group, difference(whole, select_ranges(whole, n, ranges)));
}

void group_free(GroupHandle& group) {
  std::shared_ptr<const Group>& members = process().groups.get(group, "group").members;
  // The constructors return MPI_GROUP_EMPTY, and programs free whatever they return.
  if (group != predefined::kGroupEmpty) {
    members.reset();
    process().groups.recycle(group);
  }
  group = predefined::kGroupNull;
}

}  // namespace weft::mpi
