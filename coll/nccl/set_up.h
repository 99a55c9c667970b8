#pragma once

#include "coll/nccl/link.h"

namespace weft::coll::nccl {

constexpr int kSetUpTag = 0;

// Either a link, or why the team cannot use NCCL. All ranks get the same answer.
struct SetUp {
  std::shared_ptr<Link> link;
  Status obstacle;  // kUnsupported where nothing is amiss, as with no library or a shared GPU
};

// Collective. It fails only if a rank has gone.
Result<SetUp> set_up(const std::shared_ptr<Service>& service, Team& team, const device::Context& context);

}  // namespace weft::coll::nccl
