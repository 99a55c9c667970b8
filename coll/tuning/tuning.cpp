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

std::string_view Method::name() const {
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

std::uint64_t Tuning::digest() const {
  std::string all;
  for (const auto& [key, method] : rules_) {
    all += concat(key.team.ranks, ' ', key.team.nodes, ' ', name_of(key.kind), ' ', key.from_bytes,
                  method.name(), '\n');
  }
  for (const Method& method : forced_) {
    all += concat(method.name(), '\n');
  }
  return hash_text(all);
}

bool Tuning::add(const Key& key, Method method) {
  is_empty_ = false;
  return rules_.emplace(key, method).second;
}

void Tuning::overlay(const Tuning& measured) {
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
    const std::size_t equals = choice.find('=');
    if (equals == std::string_view::npos) {
      return error(Code::kInvalidArgument, quote(choice), " is not like allreduce=ring");
    }
    Result<Collective::Kind> kind = kind_named(trimmed(choice.substr(0, equals)));
    WEFT_TRY(kind.status());
    Result<Method> method = Method::named(*kind, trimmed(choice.substr(equals + 1)));
    WEFT_TRY(method.status());
    forced_[static_cast<std::size_t>(*kind)] = *method;
    is_empty_ &= *method == Method();
  }
  return {};
}

}  // namespace weft::coll
