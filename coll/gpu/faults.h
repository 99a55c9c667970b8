// The kernels' faults in the caller's terms.

#pragma once

#include <span>

#include "coll/gpu/kernel_arguments.h"
#include "host/base/status.h"

namespace weft::coll::gpu {

// What the kernel of that call has reported, if anything. The bulletin is then ready for the next fault. It
// is Code::kAborted if the cause lies elsewhere: the kernel gave up, or a rank's stage before has failed.
// Unless `names` is empty, the caller knows the ranks by those.
Status take_fault(Bulletin& bulletin, const KernelArguments& call, std::span<const int> names = {});

}  // namespace weft::coll::gpu
