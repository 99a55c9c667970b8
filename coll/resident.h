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

// The same in all ranks. GPUs have no long double.
inline bool has_kernel(const Collective& call) {
  using enum Collective::Kind;
  using enum ElementType;
  if (call.border != 0 || call.shuns_kernels) {
    return false;
  }
  if (reduces(call.kind)) {
    const ElementType type = call.combination.reduction.type;
    return call.combination.user == nullptr && type != kLongDouble && type != kComplexLongDouble &&
           type != kLongDoubleAndIndex;
  }
  return call.kind != kBarrier && (!has_blocks(call.kind) || call.kind == kAlltoallv);
}

// Whether this rank has data, and none of it on the host.
inline bool is_resident(const Collective& call) {
  return call.all_data([](const View& view) { return view.size == 0 || !view.on_host(); }) &&
         !call.all_data([](const View& view) { return view.size == 0; });
}

// What resident collectives need from the host: the ranks of a team that lies within one node. Every call
// fails if a member dies, or leaves the collective with an error.
class NodeRanks {
 public:
  static constexpr std::size_t kMaxExchangeBytes = 512;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  // An all-gather through shared memory, and so a barrier. `all` has room for size() times `mine`, which has
  // one size in all ranks. It fails if the ranks are in different calls.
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

  // All ranks are here with a call that has_kernel() and is_resident(). Returns when the output is complete,
  // with the name of the path (static text). Returns no name, on every rank and with the buffers untouched,
  // if the call has to take another path. After a failure it is not called again.
  virtual Result<std::optional<std::string_view>> run(const Collective& call) = 0;
};

// Called at a team's first collective on GPU buffers. `ranks` outlives the result.
using ResidentFactory = std::function<std::unique_ptr<ResidentCollectives>(NodeRanks& ranks)>;

}  // namespace weft::coll
