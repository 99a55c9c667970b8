#pragma once

#include <list>
#include <random>
#include <string>
#include <vector>

#include "host/engine/task.h"
#include "host/memory/memory_space.h"
#include "host/memory/sharing.h"

namespace weft::test {

// A memory space whose copies complete late and out of order, and whose bytes are inverted, so that code that
// reads them with the CPU gets wrong results. Ranks that are threads of one process share it by address.
class FarSpace final : public MemorySpace, private Sharing, private Task {
 public:
  enum class Link {
    kNoSharing,
    kWorking,
    kDepotOnly,  // the program's memory cannot be exported
    kCannotMap,
    kLosesWrites,
  };

  static constexpr std::size_t kSlotBytes = 3000;

  explicit FarSpace(Link link = Link::kNoSharing, std::uint64_t seed = 1);
  explicit FarSpace(TaskList& tasks) : FarSpace() { join(tasks); }

  static void invert(const Buffer& buffer);

  void join(TaskList& tasks) { tasks.push_back(*this); }
  // Every copy from now on fails, but for the next `spared`.
  void fail_copies(std::size_t spared = 0) { copies_before_failure_ = spared; }

  std::size_t copies() const { return copies_; }
  std::size_t bytes_through_host() const { return bytes_through_host_; }
  // Whether no copy is under way and no lease is out.
  bool is_idle() const { return pending_.empty() && leases_ == 0; }

  std::string_view name() const override { return "far"; }
  bool owns(const void* /*address*/) override { return false; }
  void copy(const Spot& to, const Spot& from, std::size_t size_bytes, Completion& completion) override;
  Sharing* sharing() override { return link_ == Link::kNoSharing ? nullptr : this; }

 private:
  class CountedLease;

  struct Copy {
    Spot to;
    Spot from;
    std::size_t size_bytes;
    Completion* completion;
  };

  LeasePtr take_slot(Place place, const void* beside) override;
  std::size_t slot_bytes() const override { return kSlotBytes; }
  Result<Buffer> trial_cells(const void* beside) override;
  Result<Share> share(const Buffer& memory) override;
  Result<LeasePtr> map(Peer owner, const Share& share, const void* beside) override;
  std::uint64_t link_of(const Share& /*share*/, const void* /*beside*/) override { return 0; }
  std::vector<Share> take_freed() override { return {}; }
  void forget(Peer /*owner*/) override {}
  void forget(Peer /*owner*/, const Share& /*share*/) override {}

  bool advance() override;
  Status carry_out(const Copy& copy);

  Link link_;
  std::mt19937_64 random_;
  std::vector<std::byte> depot_;
  std::vector<std::byte> host_slots_;
  std::vector<Buffer> free_in_depot_;
  std::vector<Buffer> free_on_host_;
  std::list<Copy> pending_;
  std::size_t copies_before_failure_ = SIZE_MAX;
  std::size_t copies_ = 0;
  std::size_t bytes_through_host_ = 0;
  std::size_t leases_ = 0;
};

}  // namespace weft::test
