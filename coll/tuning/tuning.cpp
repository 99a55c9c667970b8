#include "coll/tuning/tuning.h"

#include "coll/schedule/algorithms.h"
#include "host/base/hash.h"

namespace weft::coll {
namespace {

std::string_view trimmed(std::string_view text) {
  const std::size_t begin = std::min(text.find_first_not_of(" \t"), text.size());
  return text.substr(begin, text.find_last_not_of(" \t") + 1 - begin);
}

}  // namespace

Result<Method> Method::named(Collective::Kind kind, std::string_view name) {
  std::vector<Method> all{Method()};
  if (has_shared_path(kind)) {
    all.push_back(shared());
  }
  for (const Algorithm& each : algorithms_for(kind)) {
    all.push_back({&each});
  }
  std::string names;
  for (const Method& method : all) {
    if (method.name() == name) {
      return method;
    }
    names += concat(names.empty() ? "" : ", ", method.name());
  }
  return error(Code::kInvalidArgument, quote(name), " is no algorithm for ", name_of(kind), ", which has ",
               names);
}

Result<Method> Method::named_for_streams(std::string_view name) {
  for (const Delegation delegation : {Delegation::kBuiltIn, Delegation::kWeft, Delegation::kNccl}) {
    if (const Method method{.delegation = delegation}; method.name() == name) {
      return method;
    }
  }
  return error(Code::kInvalidArgument, quote(name),
               " is no choice for a stream, which has default, weft, nccl");
}

std::string_view Method::name() const {
  if (delegation != Delegation::kBuiltIn) {
    return delegation == Delegation::kNccl ? "nccl" : "weft";
  }
  if (algorithm != nullptr) {
    return algorithm->name();
  }
  return is_shared ? "shared" : "default";
}

Result<Collective::Kind> kind_named(std::string_view name) {
  std::string names;
  for (std::size_t index = 0; index < Collective::kKindCount; ++index) {
    const auto kind = static_cast<Collective::Kind>(index);
    if (name_of(kind) == name) {
      return kind;
    }
    names += concat(index == 0 ? "" : ", ", name_of(kind));
  }
  return error(Code::kInvalidArgument, quote(name), " is no collective; there are ", names);
}

Method Tuning::find(Collective::Kind kind, TeamSize team, std::size_t size_bytes) const {
  if (const Method forced = forced_[static_cast<std::size_t>(kind)]; forced != Method()) {
    return forced;
  }
  auto rule = rules_.upper_bound({team, kind, size_bytes});
  if (rule == rules_.begin()) {
    return {};
  }
  --rule;
  return rule->first.team == team && rule->first.kind == kind ? rule->second : Method();
}

Delegation Tuning::find_delegation(Collective::Kind kind, int ranks, int nodes,
                                   std::size_t size_bytes) const {
  if (is_delegation_forced(kind)) {
    return delegations_[static_cast<std::size_t>(kind)];
  }
  return is_forced(kind) ? Delegation::kWeft : find(kind, {ranks, nodes, true}, size_bytes).delegation;
}

Status Tuning::check_gpu(std::string_view name) const {
  if (gpu_.name.empty() || name.empty() || gpu_.name == name) {
    return {};
  }
  return error(Code::kMismatch, "line ", gpu_.line, ": its rules for streams were measured on ",
               quote(gpu_.name), ", but this GPU is ", quote(name));
}

std::uint64_t Tuning::digest() const {
  std::string all;
  for (const auto& [key, method] : rules_) {
    all += concat(key.team.ranks, ' ', key.team.nodes, key.team.on_streams ? " on streams " : " ",
                  name_of(key.kind), ' ', key.from_bytes, method.name(), '\n');
  }
  for (const Method& method : forced_) {
    all += concat(method.name(), '\n');
  }
  for (const Delegation delegation : delegations_) {
    all += concat(static_cast<int>(delegation));
  }
  return hash_text(all);
}

bool Tuning::add(const Key& key, Method method) {
  is_empty_ = false;
  return rules_.emplace(key, method).second;
}

void Tuning::overlay(const Tuning& measured) {
  if (!measured.gpu_.name.empty()) {
    gpu_ = measured.gpu_;
  }
  const auto find_at = [&](const Key& key) { return find(key.kind, key.team, key.from_bytes); };
  for (auto first = measured.rules_.begin(); first != measured.rules_.end();) {
    const auto end = measured.rules_.upper_bound({first->first.team, first->first.kind, SIZE_MAX});
    const Key last = std::prev(end)->first;
    const Method beyond = find_at(last);
    rules_.erase(rules_.lower_bound(first->first), rules_.upper_bound(last));
    for (; first != end; ++first) {
      if (const Method method = first->first == last ? beyond : first->second;
          method != find_at(first->first)) {
        add(first->first, method);
      }
    }
  }
}

Status Tuning::force(std::string_view choices) {
  while (!trimmed(choices).empty()) {
    const std::string_view choice = choices.substr(0, choices.find(','));
    choices.remove_prefix(std::min(choice.size() + 1, choices.size()));
    WEFT_TRY(force_one(trimmed(choice)));
  }
  return {};
}

Status Tuning::force_one(std::string_view choice) {
  const std::size_t equals = choice.find('=');
  const bool is_for_all = equals == std::string_view::npos;
  const std::string_view name = is_for_all ? choice : trimmed(choice.substr(equals + 1));
  Result<Method> for_streams = Method::named_for_streams(name);
  const bool is_delegation = for_streams.ok() && *for_streams != Method();
  if (is_for_all && !is_delegation) {
    return error(Code::kInvalidArgument, quote(choice), " is not like allreduce=ring, nor nccl or weft");
  }
  if (is_for_all) {
    delegations_.fill(for_streams->delegation);
    return {};
  }
  Result<Collective::Kind> kind = kind_named(trimmed(choice.substr(0, equals)));
  WEFT_TRY(kind.status());
  const auto index = static_cast<std::size_t>(*kind);
  if (is_delegation) {
    delegations_[index] = for_streams->delegation;
    return {};
  }
  Result<Method> method = Method::named(*kind, name);
  if (!method.ok()) {
    return error(Code::kInvalidArgument, method.status().message(), "; on streams also nccl and weft");
  }
  forced_[index] = *method;
  is_empty_ &= *method == Method();
  return {};
}

}  // namespace weft::coll
