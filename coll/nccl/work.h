#pragma once

#include "coll/nccl/link.h"
#include "device/stream/kernel_work.h"

namespace weft::coll::nccl {

// The call has a translation.
std::shared_ptr<device::stream::KernelWork> make_work(std::shared_ptr<Link> link, const Collective& call,
                                                      bool is_captured);

}  // namespace weft::coll::nccl
