#include "tools/mpiexec/placement_flags.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <span>
#include <vector>

#include "host/base/split.h"
#include "tools/mpiexec/hosts.h"

namespace weft::launcher {
namespace {

// The parts between colons, in lower case. There is at least one.
std::vector<std::string> parts_of(std::string_view value) {
  std::string text(value);
  std::ranges::transform(text, text.begin(), [](unsigned char each) { return std::tolower(each); });
  return split_at(text + ':', ':');
}

std::optional<Unit> unit_named(const std::string& name) {
  static const std::map<std::string, Unit> kUnits = {{"hwthread", Unit::kThread}, {"core", Unit::kCore},
                                                     {"numa", Unit::kNumaNode},   {"socket", Unit::kPackage},
                                                     {"package", Unit::kPackage}, {"node", Unit::kNode}};
  const auto found = kUnits.find(name);
  return found == kUnits.end() ? std::nullopt : std::optional(found->second);
}

std::optional<int> count_in(std::string_view text) {
  const std::int64_t count = parse_integer(text).value_or(0);
  return count >= 1 && count <= kMaxRanks ? std::optional(static_cast<int>(count)) : std::nullopt;
}

Status apply_modifier(const std::string& modifier, Placement& placement) {
  if (const std::optional<int> cores =
          modifier.starts_with("pe=") ? count_in(modifier.substr(3)) : std::nullopt) {
    placement.bound_to = placement.bound_to.value_or(Unit::kCore);
    placement.units_per_rank = *cores;
  } else if (modifier == "oversubscribe") {
    placement.oversubscribes = true;
  } else {
    return error(Code::kInvalidArgument, "takes the modifiers PE=N and OVERSUBSCRIBE, not ", quote(modifier));
  }
  return {};
}

}  // namespace

Status parse_binding(std::string_view value, Placement& placement) {
  std::vector<std::string> parts = parts_of(value);
  std::erase(parts, "overload-allowed");  // it always is
  const std::optional<Unit> unit = parts.empty() ? std::nullopt : unit_named(parts[0]);
  const std::optional<int> count =
      parts.size() == 2 && unit <= Unit::kCore ? count_in(parts[1]) : std::nullopt;
  if (parts == std::vector<std::string>{"none"}) {
    placement.binds = false;
  } else if (unit && unit != Unit::kNode && (parts.size() == 1 || count)) {
    placement.bound_to = unit;
    placement.units_per_rank = count.value_or(placement.units_per_rank);
  } else {
    return error(Code::kInvalidArgument, "takes none, hwthread[:N], core[:N], numa, socket or package, not ",
                 quote(value));
  }
  return {};
}

Status parse_mapping(std::string_view value, Placement& placement) {
  const std::vector<std::string> parts = parts_of(value);
  std::span<const std::string> modifiers = std::span(parts).subspan(1);
  if (parts[0] == "ppr" && parts.size() >= 3 && count_in(parts[1]) && unit_named(parts[2])) {
    placement.ranks_per_unit = count_in(parts[1]);
    placement.filled_unit = *unit_named(parts[2]);
    modifiers = modifiers.subspan(2);
  } else if (parts[0] == "node") {
    placement.takes_hosts_in_turn = true;
  } else if (parts[0] != "slot" && !unit_named(parts[0]) && (!parts[0].empty() || modifiers.empty())) {
    return error(Code::kInvalidArgument,
                 "takes slot, node, hwthread, core, numa, socket, package or ppr:N:UNIT, not ", quote(value));
  }
  for (const std::string& modifier : modifiers) {
    WEFT_TRY(apply_modifier(modifier, placement));
  }
  return {};
}

}  // namespace weft::launcher
