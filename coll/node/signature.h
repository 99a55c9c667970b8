#pragma once

#include <cstdint>
#include <cstring>
#include <string>

#include "coll/collective.h"

namespace weft::coll {

// What the ranks of a collective call must agree on.
struct Signature {
  static constexpr std::uint8_t kAverages = 0x10;
  static constexpr std::uint8_t kSwaps = 0x20;
  static constexpr std::uint8_t kUserOperator = 0x40;
  static constexpr std::uint8_t kNarrowMask = 0xf;

  // The size, and above it the synchronisation and a hash of the registration.
  std::uint64_t size_and_terms = 0;
  std::int32_t root = 0;  // or a hash of a reduce-scatter's uneven shares
  Collective::Kind kind = Collective::Kind::kBarrier;
  ElementType type = ElementType::kUint8;
  Operator op = Operator::kSum;
  std::uint8_t details = 0;  // the bits above

  static Signature of(const Collective& call) {
    const Combination& combination = call.combination;
    const int details = static_cast<int>(combination.narrow) | (combination.averages ? kAverages : 0) |
                        (call.swaps ? kSwaps : 0) | (combination.user != nullptr ? kUserOperator : 0);
    const bool has_shares = call.kind == Collective::Kind::kReduceScatter && call.blocks != nullptr;
    return {call.size_bytes() | (call.has_plain_terms() ? 0 : terms_of(call)),
            has_shares ? hash_of_shares(*call.blocks) : call.root,
            call.kind,
            combination.reduction.type,
            combination.reduction.op,
            static_cast<std::uint8_t>(details)};
  }

  // As two words, and not field by field.
  bool operator==(const Signature& other) const { return std::memcmp(this, &other, sizeof(*this)) == 0; }

  // Such as "allreduce (sum) of 1000 float".
  std::string describe() const;

 private:
  static std::uint64_t terms_of(const Collective& call);
  static std::int32_t hash_of_shares(const Blocks& blocks);
};
static_assert(sizeof(Signature) == 16);

// The failure that shows two ranks' calls.
Status disagreement(std::string_view rank, std::string_view call, std::string_view other_rank,
                    std::string_view other_call);

}  // namespace weft::coll
