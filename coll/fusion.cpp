#include "coll/fusion.h"

#include <algorithm>

#include "host/memory/copy.h"

namespace weft::coll {
namespace {

using enum Collective::Kind;

// Above these, the two copies cost more than an exchange.
constexpr std::size_t kMostCallBytes = 4 * kKiB;
constexpr std::size_t kMostBundleBytes = 256 * kKiB;

bool is_fusable(const Collective& call) {
  const bool is_simple =
      call.kind == kBroadcast || call.kind == kAllreduce || call.kind == kReduce || call.kind == kAllgather;
  return is_simple && call.combination.user == nullptr && call.size_bytes() <= kMostCallBytes &&
         call.has_plain_terms();
}

// Calls whose data lies end to end in one.
class Bundle {
 public:
  explicit Bundle(const Collective& first) : calls_{&first}, size_bytes_(first.size_bytes()) {}

  bool try_add(const Collective& call) {
    if (!can_fuse(*calls_.front(), call) || size_bytes_ + call.size_bytes() > kMostBundleBytes) {
      return false;
    }
    calls_.push_back(&call);
    size_bytes_ += call.size_bytes();
    return true;
  }

  Status run(Team& team) const {
    Collective fused = *calls_.front();
    if (calls_.size() == 1) {
      return team.run(fused);
    }
    const bool is_root = team.rank() == fused.root;
    const std::size_t blocks = fused.kind == kAllgather ? static_cast<std::size_t>(team.size()) : 1;
    const auto storage = std::make_unique_for_overwrite<std::byte[]>(blocks * size_bytes_);
    const Buffer all = Buffer::host(storage.get(), blocks * size_bytes_);
    const Buffer own =
        all.slice(blocks == 1 ? 0 : static_cast<std::size_t>(team.rank()) * size_bytes_, size_bytes_);
    fused.input = fused.kind == kBroadcast ? Buffer() : own;
    fused.output = fused.kind == kReduce && !is_root ? Buffer() : all;

    Lane& lane = team.resources().messenger.lane();
    const Status packed = fused.kind == kBroadcast && !is_root ? Status() : pack(lane, own);
    WEFT_TRY(team.run(fused, packed));
    WEFT_TRY(packed);
    return fused.output.size == 0 || (fused.kind == kBroadcast && is_root) ? Status()
                                                                           : unpack(lane, all, blocks);
  }

 private:
  Status pack(Lane& lane, const Buffer& fused) const {
    std::size_t offset = 0;
    for (const Collective* call : calls_) {
      const Buffer& source = call->kind == kBroadcast ? call->output : call->input;
      WEFT_TRY(copy_and_wait(lane, fused.slice(offset, source.size), source));
      offset += source.size;
    }
    return {};
  }

  Status unpack(Lane& lane, const Buffer& fused, std::size_t blocks) const {
    std::size_t offset = 0;
    for (std::size_t block = 0; block < blocks; ++block) {
      for (const Collective* call : calls_) {
        const std::size_t length = call->size_bytes();
        WEFT_TRY(
            copy_and_wait(lane, call->output.slice(block * length, length), fused.slice(offset, length)));
        offset += length;
      }
    }
    return {};
  }

  std::vector<const Collective*> calls_;
  std::size_t size_bytes_;
};

}  // namespace

bool can_fuse(const Collective& one, const Collective& other) {
  const Combination& first = one.combination;
  const Combination& second = other.combination;
  return is_fusable(one) && is_fusable(other) && one.kind == other.kind && one.root == other.root &&
         first.narrow == second.narrow && first.averages == second.averages &&
         first.reduction.type == second.reduction.type && first.reduction.op == second.reduction.op;
}

Status run_together(Team& team, std::span<const Collective> calls) {
  std::vector<Bundle> bundles;
  for (const Collective& call : calls) {
    if (std::none_of(bundles.rbegin(), bundles.rend(),
                     [&](Bundle& bundle) { return bundle.try_add(call); })) {
      bundles.emplace_back(call);
    }
  }
  Status first_failure;
  for (const Bundle& bundle : bundles) {
    const Status status = bundle.run(team);
    first_failure = first_failure.ok() ? status : first_failure;
  }
  return first_failure;
}

}  // namespace weft::coll
