// A collective in the kernels' terms, and their faults in the caller's.

#pragma once

#include "coll/gpu/plan.h"

namespace weft::coll::gpu {

// Nothing unless the data is one run, or evenly spaced runs of one size.
std::optional<Part> part_of(const View& view);

// The most that this rank has for another. Only in an alltoallv does that differ from rank to rank.
std::size_t largest_part_bytes(const Collective& call, int ranks);

// Adds one call to what all calls of a rank have in common. Each of its blocks has a part_of().
KernelArguments arrange(KernelArguments common, const Collective& call, const Plan& plan,
                        std::uint64_t ticket);

// What the kernel of that call has reported, if anything. The bulletin is then ready for the next fault.
Status take_fault(Bulletin& bulletin, const KernelArguments& call);

}  // namespace weft::coll::gpu
