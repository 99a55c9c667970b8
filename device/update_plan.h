#pragma once

#include "device/update_arguments.h"
#include "host/rma/domain.h"

namespace weft::device {

// Whether the kernel has the arithmetic for it. A GPU has no long double.
bool has_arithmetic(const rma::Update& update);

// The next launch of `work`, of which `done_bytes` have been launched: as many elements as the arguments can
// describe and as are known not to overlap, and at least one. It leaves `operand` and `previous` null.
UpdateArguments plan_update(const rma::Domain::Work& work, std::size_t done_bytes);

}  // namespace weft::device
