#pragma once

#include <gtest/gtest.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>

#include "host/engine/job.h"

namespace weft::shm {
class Neighbourhood;
}

namespace weft::test {

class TestNetwork;

enum class Network {
  kSharedMemory,
  kUcx,   // as with WEFT_TRANSPORT=ucx
  kTest,  // the TestTransport, also from a rank to itself
  // Pretend nodes of settings.ranks_per_node ranks, or else of 2, with shared memory within.
  kNodesOverUcx,
  kNodesOverTest,
};

// False for one that needs UCX in a build that has it off.
bool is_built(Network network);

struct ClusterOptions {
  Network network = Network::kSharedMemory;
  Settings settings;
  std::uint64_t seed = 1;  // of the test network
};

// One rank of a job, on a thread of its own.
class Member {
 public:
  int rank() const { return world().rank; }
  int size() const { return world().size(); }
  const Job& job() const { return job_; }
  const Group& group() const { return *job_.group; }
  Peer peer(int rank) const { return group()[rank]; }
  // A channel among all ranks, which start-up and shut-down do not use.
  const Channel& world() const { return world_; }
  const Settings& settings() const { return settings_; }
  std::uint64_t seed() const;

  // Of the rest, only finalize() may be used once the rank has died or finalized.
  Lane& lane() { return *lane_; }
  Messenger& messenger() { return *messenger_; }
  // Null on Network::kTest.
  shm::Neighbourhood* neighbourhood() const { return neighbourhood_; }

  // Waits in the lane's way for something that the lane may not know of, such as a flag of the test's.
  void progress_until(FunctionRef<bool()> done);
  // A barrier of all ranks that sends nothing, and so opens no connection. It makes progress.
  void meet();

  // Destroys the lane, with no goodbye and no flush.
  void die();
  // Leaves the job in good order, as a rank does when its function returns. It waits for the other ranks.
  void finalize();
  // Has the test network cut this rank off, at once or after a seeded number of packets below `limit`.
  void drop();
  void drop_within(std::uint64_t limit);

 private:
  friend class Cluster;

  Member(TestNetwork& network, const Settings& settings, std::atomic<int>& meeting_arrivals)
      : network_(network), settings_(settings), meeting_arrivals_(meeting_arrivals) {}

  Status join(Network network, Bootstrap& bootstrap);
  Result<std::unique_ptr<Transport>> open_shared_memory();

  TestNetwork& network_;
  Settings settings_;
  std::atomic<int>& meeting_arrivals_;
  int meetings_ = 0;
  ProcessId process_{};
  Job job_;
  Channel world_;
  std::unique_ptr<Lane> lane_;
  std::optional<LaneGuard> guard_;  // so a service thread runs only in waits and under a LaneLock::Pause
  std::unique_ptr<Messenger> messenger_;
  shm::Neighbourhood* neighbourhood_ = nullptr;
};

// Runs jobs whose ranks are threads of this process.
class Cluster {
 public:
  using Function = std::function<void(Member&)>;

  explicit Cluster(const ClusterOptions& options);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;
  ~Cluster();

  // Calls `function` in each rank of a new job, once all have joined. GoogleTest's checks work in it, and
  // failures name the rank and the seed. A job that hangs aborts the process. Several jobs may run at once.
  void run(int size, const Function& function);

 private:
  ClusterOptions options_;
  std::unique_ptr<TestNetwork> network_;
  std::atomic<int> job_count_ = 0;
};

// For EXPECT_TRUE(succeeds(...)) and EXPECT_TRUE(fails_with(...)), which then print the status's message.
testing::AssertionResult succeeds(const Status& status);
testing::AssertionResult fails_with(const Status& status, Code code, std::string_view words = {});

}  // namespace weft::test
