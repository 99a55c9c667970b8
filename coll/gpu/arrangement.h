// A collective in the kernels' terms.

#pragma once

#include <span>

#include "coll/gpu/plan.h"

namespace weft::coll::gpu {

// Nothing unless the data is one run, or evenly spaced runs of one size.
std::optional<Part> part_of(const View& view);

// The most that this rank has for another. Only in an alltoallv does that differ from rank to rank.
std::size_t largest_part_bytes(const Collective& call, int ranks);

// Adds one call to what all calls of a rank have in common. Each of its blocks has a part_of().
KernelArguments arrange(KernelArguments common, const Collective& call, const Plan& plan,
                        std::uint64_t ticket);

// Of alike calls.
Bundle bundle_of(std::span<const Collective* const> calls);
std::size_t size_bytes_of(const Bundle& bundle);
KernelArguments arrange(const KernelArguments& common, const Collective& first, const Bundle& bundle,
                        const Plan& plan, std::uint64_t ticket);

}  // namespace weft::coll::gpu
