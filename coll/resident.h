#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "coll/collective.h"
#include "host/base/function_ref.h"
#include "host/base/status.h"

namespace weft::coll {

// What resident collectives need from the host: the ranks of a team that lies within one node. Every call
// fails if a member dies, or leaves the collective with an error.
class NodeRanks {
 public:
  static constexpr std::size_t kMaxExchangeBytes = 512;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // An all-gather through shared memory, and so a barrier. `all` has room for size() times `mine`, which has
  // one size in all ranks.
  virtual Status exchange(Bytes mine, std::span<std::byte> all) = 0;
  // The lane's wait, for work on the GPU that depends on the other members.
  virtual Status wait_until(FunctionRef<bool()> done) = 0;

 protected:
  ~NodeRanks() = default;
};

// One team's collectives that run where the data is: on the GPUs.
class ResidentCollectives {
 public:
  // Waits for no other rank.
  virtual ~ResidentCollectives() = default;

  // All ranks are here with the same call, which is not empty, and all its buffers are off the host. Returns
  // when the output is complete, with the name of the path (static text). Returns no name, on every rank and
  // with the buffers untouched, if the call has to be staged through the host. After a failure it is not
  // called again.
  virtual Result<std::optional<std::string_view>> allreduce(const Collective& call) = 0;
};

// Called at a team's first collective on GPU buffers. `ranks` outlives the result.
using ResidentFactory = std::function<std::unique_ptr<ResidentCollectives>(NodeRanks& ranks)>;

}  // namespace weft::coll
