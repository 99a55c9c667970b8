#pragma once

#include <cstddef>
#include <cstdint>

#include "host/base/hash.h"
#include "host/base/status.h"
#include "host/peers/group.h"

namespace weft {

// Keeps the messages of different channels apart. It is a 64-bit hash of how the channel came about, so ranks
// agree on a new one with no communication, and there are none to run out of.
enum class ContextId : std::uint64_t {};

constexpr ContextId derive(ContextId parent, std::uint64_t child) {
  return ContextId{hash_combine(static_cast<std::uint64_t>(parent), child)};
}

// A private space for tagged messages among a group. It and its group outlive the operations on it.
struct Channel {
  const Group* group = nullptr;
  int rank = 0;  // this process's
  ContextId context{};
  const Status* failure = nullptr;  // of its team, if that can fail as a whole; collectives then give up

  Status team_failure() const { return failure != nullptr ? *failure : Status(); }
  int size() const { return group->size(); }
};

constexpr int kAnySource = -1;
constexpr int kAnyTag = -1;  // all other tags are 0 or more

// What a tagged message is matched by. In a receive, the source and the tag may be wildcards.
struct Envelope {
  ContextId context{};
  std::int32_t source = 0;
  std::int32_t tag = 0;

  // As one word, which is quicker to compare and to hash.
  std::uint64_t source_and_tag() const {
    return std::uint64_t{static_cast<std::uint32_t>(tag)} << 32 | static_cast<std::uint32_t>(source);
  }
  bool operator==(const Envelope& other) const {
    return context == other.context && source_and_tag() == other.source_and_tag();
  }

  bool has_wildcard() const { return (source | tag) < 0; }
  bool accepts(const Envelope& sent) const {
    return context == sent.context && (source == sent.source || source == kAnySource) &&
           (tag == sent.tag || tag == kAnyTag);
  }
};
static_assert(sizeof(Envelope) == 16);

// What a receive or a probe found.
struct Arrival {
  int source = kAnySource;
  int tag = kAnyTag;
  std::size_t size_bytes = 0;  // of a truncated message, the bytes that were kept
};

}  // namespace weft
