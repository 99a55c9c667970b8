#include "tests/gpusim/driver/tenancy.h"

#include "tests/gpusim/driver/device.h"

namespace weft::gpusim {

Tenancy::Tenancy(const Context& /*context*/, const Launch& launch)
    : room_(machine().multiprocessors *
            resident_blocks_per_multiprocessor(volume(launch.block),
                                               launch.program->shared_bytes + launch.dynamic_shared_bytes)) {}

bool Tenancy::admit_block() {
  if (room_ == 0) {
    return false;
  }
  --room_;
  return true;
}

}  // namespace weft::gpusim
