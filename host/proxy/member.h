#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "host/am/service.h"
#include "host/proxy/gpu.h"
#include "host/settings/settings.h"

namespace weft::rma {
class Window;
}

namespace weft::proxy {

// One rank's end of a team whose kernels communicate: it serves the queue of this rank's kernels, and what
// the other ranks' proxies send. It calls nothing of CUDA.
//
// The first failure, here or in another rank, is told to all ranks and aborts the kernels' waits. From then
// on all requests are dropped. Calls are made under the lane's lock.
class Member {
 public:
  struct Options {
    ContextId context{};  // the same in all ranks, and no other team's
    int rank = 0;
    std::vector<Peer> peers;  // by rank; images of one process have the same
    Gpu* gpu = nullptr;       // null for a rank that only is a target; it outlives the member
  };

  // This rank's part of a window.
  struct Region {
    std::byte* memory = nullptr;
    std::size_t size_bytes = 0;
    bool is_on_host = false;             // the CPU serves it, in the atomic domain of `window`
    std::weak_ptr<rma::Window*> window;  // none for images and for the collectives' scratch
    // Kernels' transfers from this size up are for the network's RMA. The default says that the network is
    // given no memory of this GPU.
    std::uint32_t least_reference_bytes = UINT32_MAX;
  };

  // Destroying it without leave() is a failure of the team.
  virtual ~Member() = default;

  // The caller sees to it that no rank uses a number before all have added it, or after one has removed it.
  virtual void add_window(std::uint32_t number, const Region& region) = 0;
  // Returns when nothing uses the region any more, which after a failure needs no other rank. It waits.
  virtual void remove_window(std::uint32_t number) = 0;
  // Gives its number, which is the same for the same handler. `kind` is short or medium. A message's target
  // is a rank of this member's team, and that is what its token tells.
  virtual Result<std::uint32_t> add_handler(am::HandlerKey handler, am::Kind kind) = 0;

  // The host's own calls. The caller has checked the ranks and the bounds. Inside progress the first three
  // queue where they would otherwise wait.
  virtual Status put(int rank, std::uint32_t window, std::size_t offset_bytes, Bytes source) = 0;
  // Has that rank's running kernels see what this rank has put through a window and flushed.
  virtual Status publish_puts(int rank) = 0;
  // It includes that, and comes after all earlier puts to that rank.
  virtual Status notify(int rank, abi::Change change, std::uint32_t signal, std::uint64_t value) = 0;
  // Waits until these, and all requests that kernels have written so far, have taken effect.
  virtual Status quiet() = 0;

  // The team's failure, with all that this rank's kernels have reported about it by now.
  virtual Status failure() = 0;
  virtual void fail(const Status& cause) = 0;
  // Collective: a quiet, then a wait until all ranks have left or the team has failed. The last rank to
  // stay sets Board::patience_ns.
  virtual Status leave() = 0;
  // The first half of leave(), which may follow: the quiet, and telling all ranks. It goes on serving them,
  // and neither its goodbye nor its destruction is a failure from now on.
  virtual void start_leaving() = 0;
};

// All members of a process. It starts the service thread with the first.
class Service {
 public:
  static std::unique_ptr<Service> create(Lane& lane, am::Service& active_messages, const Settings& settings);
  // Its members go first.
  virtual ~Service() = default;

  // Local. All ranks have joined before any of them sends.
  virtual Result<std::unique_ptr<Member>> join(Member::Options options) = 0;
};

}  // namespace weft::proxy
