#pragma once

#include <array>
#include <compare>
#include <map>
#include <string>

#include "coll/collective.h"

namespace weft::coll {

struct Algorithm;

// Who runs a stream-ordered call.
enum class Delegation : std::uint8_t { kBuiltIn, kWeft, kNccl };

// How to run a call: by an algorithm, through shared memory, or, with neither, by the built-in choice. A
// method for streams has only a delegation.
struct Method {
  static Method shared() { return {nullptr, true}; }
  // The error lists the names that there are.
  static Result<Method> named(Collective::Kind kind, std::string_view name);
  static Result<Method> named_for_streams(std::string_view name);

  std::string_view name() const;
  bool operator==(const Method&) const = default;

  const Algorithm* algorithm = nullptr;
  bool is_shared = false;
  Delegation delegation = Delegation::kBuiltIn;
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
    bool on_streams = false;  // its stream-ordered calls have rules of their own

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
  // Forcing one of Weft's algorithms also keeps a call from NCCL.
  Delegation find_delegation(Collective::Kind kind, int ranks, int nodes, std::size_t size_bytes) const;
  bool is_forced(Collective::Kind kind) const { return forced_[static_cast<std::size_t>(kind)] != Method(); }
  bool is_delegation_forced(Collective::Kind kind) const {
    return delegations_[static_cast<std::size_t>(kind)] != Delegation::kBuiltIn;
  }
  // Equal for tunings that are.
  std::uint64_t digest() const;

  // What the rules for streams were measured on, and the line of the file that says so. It may have no name.
  struct Gpu {
    std::string name;
    int line = 0;
  };
  const Gpu& gpu() const { return gpu_; }
  void set_gpu(Gpu gpu) { gpu_ = std::move(gpu); }
  // Fails if the rules are from another kind of GPU.
  Status check_gpu(std::string_view name) const;

  const std::map<Key, Method>& rules() const { return rules_; }
  // False if there is one for that key.
  bool add(const Key& key, Method method);
  // Takes over each series of rules in `measured`, up to its last, which only marks the end.
  void overlay(const Tuning& measured);
  // Takes a list such as "allreduce=ring,broadcast=chain", which overrides the rules. "nccl" and "weft"
  // hold for stream-ordered calls: of one collective, or alone of all.
  Status force(std::string_view choices);

 private:
  Status force_one(std::string_view choice);

  std::map<Key, Method> rules_;
  std::array<Method, Collective::kKindCount> forced_{};
  std::array<Delegation, Collective::kKindCount> delegations_{};
  Gpu gpu_;
  bool is_empty_ = true;
};

}  // namespace weft::coll
