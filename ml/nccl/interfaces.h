#pragma once

#include "ml/nccl/meeting.h"

namespace weft::ml::nccl {

// An address of this machine that others are likely to reach, with no port. It obeys NCCL_SOCKET_IFNAME.
Result<Address> choose_own_address();

}  // namespace weft::ml::nccl
