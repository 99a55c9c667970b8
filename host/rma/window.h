#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "host/base/function_ref.h"
#include "host/engine/completion.h"
#include "host/layout/view.h"
#include "host/messaging/channel.h"
#include "host/rma/terms.h"

namespace weft::rma {

struct Control;
class Core;
struct Effect;
class Epochs;
class Service;

// How one rank makes its part of a window.
struct WindowOptions {
  enum class Kind : std::uint8_t {
    kRegistered,  // `memory`, in any space, which the caller keeps alive
    kAllocated,   // `size_bytes` of zeroed memory, which neighbours map
    kShared,      // likewise, and Code::kUnsupported unless all members are neighbours
    kDynamic,     // whatever is attached later
  };

  Kind kind = Kind::kAllocated;  // the same in all ranks
  Buffer memory;
  std::size_t size_bytes = 0;
  std::size_t unit_bytes = 1;  // what a Place's offset counts in this rank
  // For kShared: each rank's memory starts where the one before ends, unless all ranks say false.
  bool contiguous = true;
  std::uint32_t signal_count = 0;  // the same in all ranks
  // Whether an access outside an epoch is Code::kMisuse, as in MPI.
  bool needs_epochs = false;
  // A failure of the caller's own checks. It fails the call in all ranks, where returning early would hang
  // them.
  Status objection;
};

// Memory of a group's ranks that each of them can read, write and update with no call by the owner.
//
// Ranks are the group's, and are checked. A call that fails has moved nothing and leaves its completion
// alone: Code::kOutOfRange for bytes outside the target's region, Code::kMisuse for wrong synchronisation. A
// later failure goes to the operation's completion, or else to the next call that flushes. So does the
// refusal of a put or an accumulate by its target, which alone knows what is attached to a dynamic window.
class Window {
 public:
  // Collective, and fails in all ranks if it fails in one. No other window has `context`; the context itself
  // stays free for the caller's messages. The service outlives the window.
  static Result<std::unique_ptr<Window>> create(Service& service, std::shared_ptr<const Group> group,
                                                ContextId context, const WindowOptions& options);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  // Waits for nobody. It gives up this rank's locks. Later accesses to this rank fail at their origins, as do
  // waits for it.
  ~Window();

  // Collective: completes all operations of all ranks. Only destruction may follow, unless check_no_epoch()
  // fails, with which it starts.
  Status free();
  Status check_no_epoch() const;

  // ---- Facts. These take valid ranks.

  WindowId id() const;
  int rank() const;
  int size() const;
  const std::shared_ptr<const Group>& group() const;
  std::size_t size_bytes(int rank) const;  // 0 in a dynamic window
  std::size_t unit_bytes(int rank) const;
  bool is_on_host_everywhere() const;
  // A rank's memory, if this process reaches it by loads and stores. It always has its own, which may be in
  // another space.
  std::optional<Buffer> mapped(int rank) const;
  Buffer local() const { return *mapped(rank()); }
  // What guards this rank's region, for those who update it by apply_atomically().
  Control& control() const;
  // Expires with this object.
  std::weak_ptr<Window*> watch() const { return self_; }
  // For what another layer has made of the window's memory. It goes with this object.
  void keep(std::shared_ptr<void> attachment) { attachments_.push_back(std::move(attachment)); }

  // ---- The network's RMA, for a caller that orders it by itself. Ranks are valid, and no epoch is needed.

  // Waits for the keys of all ranks with which the network carries memory like `sample`. False if it does
  // with none.
  bool find_network(const Buffer& sample);
  // Whether contiguous puts and gets between such memory and that rank are the network's by now.
  bool has_network_to(int rank, const Buffer& local = {}) const;
  Status put_bytes(const Buffer& source, int rank, std::size_t offset_bytes, Completion& done);
  Status get_bytes(const Buffer& destination, int rank, std::size_t offset_bytes, Completion& done);
  // flush() in steps, by a ticket. They leave any failure to the window's flushes.
  std::uint64_t start_flush(int rank);
  bool has_flushed(int rank, std::uint64_t ticket) const;

  // ---- Dynamic windows

  // Code::kInvalidArgument if it overlaps what is attached.
  Status attach(const Buffer& memory);
  // Waits for accesses that have begun, if there are any. It then fails, with nothing done, for a caller that
  // gives a reason not to wait.
  Status detach(const void* base, const Status& may_wait = {});

  // ---- Access. The origin's buffers may be in any space. They are in use until `done` completes, or until a
  // local flush. All views of one call cover the same number of bytes. A call may wait for earlier
  // operations, but never in a handler.

  Status put(const View& source, const Place& target, Completion* done = nullptr, const Notice& notice = {});
  Status get(const View& destination, const Place& target, Completion* done = nullptr);

  // These are atomic for each element, against each other, and take effect in the order of one origin's
  // calls.
  Status accumulate(const View& source, const Place& target, const Update& update,
                    Completion* done = nullptr);
  // `previous` gets the elements as they were. Update::Kind::kNoOp ignores `source`.
  Status get_accumulate(const View& source, const View& previous, const Place& target, const Update& update,
                        Completion* done = nullptr);
  // For one contiguous element in host memory. `operand` is free on return.
  Status fetch_and_op(const void* operand, void* previous, const Place& target, const Update& update,
                      Completion* done = nullptr);
  // Compares bits. Each buffer holds one element. If the first two are on the host, they are free on return.
  Status compare_and_swap(const Buffer& expected, const Buffer& desired, const Buffer& previous,
                          ElementType type, const Place& target, Completion* done = nullptr);

  // ---- Completion and order. With needs_epochs, the flushes need a lock on their target.

  // Waits until earlier operations have taken effect, at the target and here.
  Status flush(int rank);
  Status flush_all();
  // A put with a flush of its own, for a caller that may not wait. It neither takes a failure from the
  // window's flushes nor loses one to them. A failure of a put or accumulate that is in flight with it may go
  // to both.
  struct OwnFlush {
    std::uint64_t first = 0;  // the numbers of its operations
    std::uint64_t end = 0;
  };
  Result<OwnFlush> put_and_flush(const View& source, const Place& target, Completion& done,
                                 const Notice& notice);
  // Gives nothing while the flush goes on.
  std::optional<Status> test_flush(int rank, const OwnFlush& flush);
  // Waits until their buffers here are free or filled.
  Status flush_local(int rank);
  Status flush_local_all();
  // At each target, earlier puts and updates take effect before later operations. It does not wait.
  void order();
  // A memory barrier for the caller's own loads and stores.
  void sync();
  // Waits for the completion of one operation, and gives its status.
  Status wait_for(const Completion& done);

  // ---- This rank's signals, which start at 0. Whoever sees a value also sees the put that caused it.

  Result<std::uint64_t> read_signal(std::uint32_t signal);
  Result<std::uint64_t> wait_for_signal(std::uint32_t signal, FunctionRef<bool(std::uint64_t)> satisfies);

  // ---- Epochs. A call that ends one flushes its operations.

  Status lock(int rank, LockMode mode, Check check = Check::kYes);
  Status unlock(int rank);
  // A shared lock on every rank.
  Status lock_all(Check check = Check::kYes);
  Status unlock_all();

  // Collective. `opens_epoch` is false if no access follows before the next synchronisation.
  Status fence(bool opens_epoch = true);

  Status post(std::span<const int> origins, Check check = Check::kYes);
  // Waits for the targets' posts.
  Status start(std::span<const int> targets, Check check = Check::kYes);
  Status complete();
  Status wait();
  // Like wait(), but gives false where that would wait.
  Result<bool> test();

  // Whether this rank holds a lock on `rank`, perhaps through lock_all().
  bool has_lock(int rank) const;
  bool has_any_lock() const;
  bool has_lock_all() const;
  bool has_started() const;
  bool has_posted() const;
  // Whether an epoch allows an access to `rank`, or to any rank at all.
  bool may_access(int rank) const;
  bool may_access_any() const;

 private:
  friend class Direct;

  explicit Window(Core& core, bool needs_epochs);

  Status access(const Effect& effect, const View& operand, const View& result, const Place& target,
                Completion* done);

  Core& core_;
  std::unique_ptr<Epochs> epochs_;
  std::shared_ptr<Window*> self_ = std::make_shared<Window*>(this);
  std::vector<std::shared_ptr<void>> attachments_;
};

}  // namespace weft::rma
