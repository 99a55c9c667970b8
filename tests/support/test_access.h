#pragma once

#include <functional>
#include <list>
#include <map>
#include <random>

#include "host/engine/remote_access.h"
#include "tests/support/test_network.h"

namespace weft::test {

// The RemoteAccess of a TestTransport. It refuses accesses, reads a put's source late or at once, carries out
// gets in any order, and holds most puts back until a flush, when they land in any order. As with RDMA, the
// target's progress is not needed, and an access to memory that is no longer exposed fails.
class TestAccess final : public RemoteAccess {
 public:
  TestAccess(TestNetwork& network, ProcessId self, std::mt19937_64& random)
      : network_(network), self_(self), random_(random) {}

  Result<std::unique_ptr<Exposure>> expose(const Buffer& memory) override;
  Result<std::unique_ptr<RemoteMemory>> reach(Peer owner, std::string_view key) override;

  // ---- For TestTransport

  void connect(Peer peer, ProcessId process) { processes_[peer] = process; }
  // True if an access ended.
  bool poll();
  bool is_busy() const { return !steps_.empty(); }
  bool is_busy_with(Peer peer) const;

 private:
  class Region;
  class Memory;
  struct Target;

  // An access or a flush that ends after some polls.
  struct Step {
    Peer owner{};
    std::uint32_t delay_polls = 0;
    std::function<Status()> carry_out;
    Completion* completion = nullptr;
  };

  bool one_in(std::uint32_t count) { return random_() % count == 0; }
  bool has_room();
  void schedule(Peer owner, Completion& completion, std::function<Status()> carry_out);

  TestNetwork& network_;
  ProcessId self_;
  std::mt19937_64& random_;
  std::map<Peer, ProcessId> processes_;
  std::list<Step> steps_;
};

}  // namespace weft::test
