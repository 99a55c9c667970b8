#pragma once

#include <array>
#include <compare>
#include <map>
#include <string>

#include "coll/collective.h"

namespace weft::coll {

struct Algorithm;

// How to run a call: by an algorithm, through shared memory, or, with neither, by the built-in choice.
struct Method {
  static Method shared() { return {nullptr, true}; }
  // The error lists the names that there are.
  static Result<Method> named(Collective::Kind kind, std::string_view name);

  std::string_view name() const;
  bool operator==(const Method&) const = default;

  const Algorithm* algorithm = nullptr;
  bool is_shared = false;
};

constexpr bool has_shared_path(Collective::Kind kind) {
  return kind != Collective::Kind::kNeighbours;
}

Result<Collective::Kind> kind_named(std::string_view name);

// The choices that take the place of the built-in ones.
class Tuning {
 public:
  struct TeamSize {
    int ranks = 1;
    int nodes = 1;

    // NOLINTNEXTLINE(modernize-use-nullptr): it finds the 0 in the code that the compiler writes
    auto operator<=>(const TeamSize&) const = default;
  };
  // A rule holds up to the next one's size.
  struct Key {
    TeamSize team;
    Collective::Kind kind = Collective::Kind::kBarrier;
    std::size_t from_bytes = 0;

    auto operator<=>(const Key&) const = default;  // NOLINT(modernize-use-nullptr): as above
  };

  bool empty() const { return is_empty_; }
  Method find(Collective::Kind kind, TeamSize team, std::size_t size_bytes) const;
  bool is_forced(Collective::Kind kind) const { return forced_[static_cast<std::size_t>(kind)] != Method(); }
  // Equal for tunings that are.
  std::uint64_t digest() const;

  const std::map<Key, Method>& rules() const { return rules_; }
  // False if there is one for that key.
  bool add(const Key& key, Method method);
  // Takes over each series of rules in `measured`, up to its last, which only marks the end.
  void overlay(const Tuning& measured);
  // Takes a list such as "allreduce=ring,broadcast=chain", which overrides the rules.
  Status force(std::string_view choices);

 private:
  std::map<Key, Method> rules_;
  std::array<Method, Collective::kKindCount> forced_{};
  bool is_empty_ = true;
};

}  // namespace weft::coll
