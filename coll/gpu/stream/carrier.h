#pragma once

#include <span>
#include <string_view>

#include "coll/collective.h"
#include "device/stream/venue.h"

namespace weft::coll::gpu {

using device::stream::Venue;

// One way to run a team's stream-ordered collectives on the GPUs. What it has queued outlives it.
class Carrier {
 public:
  virtual ~Carrier() = default;

  // The same in all ranks.
  virtual bool fits(const Collective& call) const = 0;
  // How many of a GPU's stream-ordered operations an image takes for the call.
  virtual std::size_t operations_for(const Collective& /*call*/) const { return 1; }
  virtual Status check_venues(std::span<const Venue> /*venues*/) const { return {}; }
  // With a part and a venue for each of this process's images. The data is on the venues' GPUs, and each
  // block has a part_of(). It need not heed the call's `entry` and `exit`. Gives the name of the path.
  virtual Result<std::string_view> enqueue(std::span<const Collective> images,
                                           std::span<const Venue> venues) = 0;
};

}  // namespace weft::coll::gpu
