#include "tests/support/cluster.h"

#include <chrono>
#include <cstdlib>
#include <future>

#include "host/shm/shm_transport.h"
#include "runtime/ucx_module.h"
#include "tests/support/test_transport.h"
#include "tests/support/thread_bootstrap.h"

namespace weft::test {
namespace {

constexpr std::chrono::seconds kJobTimeLimit{90};

class Condition final : public Awaited {
 public:
  std::string describe() const override { return "a condition of the test"; }
};

bool uses_ucx(Network network) {
  return network == Network::kUcx || network == Network::kNodesOverUcx;
}

Settings settings_for(const ClusterOptions& options) {
  Settings settings = options.settings;
  if (options.network == Network::kUcx) {
    settings.transport = Settings::kUcxOnly;
  }
  const bool has_nodes =
      options.network == Network::kNodesOverUcx || options.network == Network::kNodesOverTest;
  if (has_nodes && settings.ranks_per_node == 0) {
    settings.ranks_per_node = 2;
  }
  return settings;
}

}  // namespace

bool is_built(Network network) {
  return !uses_ucx(network) || WEFT_HAVE_UCX != 0;
}

std::uint64_t Member::seed() const {
  return network_.seed();
}

void Member::progress_until(FunctionRef<bool()> done) {
  Condition condition;
  EXPECT_TRUE(succeeds(lane_->wait_until(condition, done)));
}

void Member::meet() {
  const int everyone = ++meetings_ * size();
  ++meeting_arrivals_;
  progress_until([&] { return meeting_arrivals_ >= everyone; });
}

void Member::die() {
  if (lane_ != nullptr) {
    lane_->stop_service_thread();
  }
  neighbourhood_ = nullptr;
  messenger_.reset();
  guard_.reset();
  lane_.reset();
}

void Member::finalize() {
  if (lane_ != nullptr) {
    EXPECT_TRUE(succeeds(leave_job(*messenger_, job_)));
    die();
  }
}

void Member::drop() {
  network_.drop(process_);
}

void Member::drop_within(std::uint64_t limit) {
  network_.drop_within(process_, limit);
}

Status Member::join(Network network, Bootstrap& bootstrap) {
  using Made = Result<std::unique_ptr<Transport>>;

  process_ = process_id(bootstrap.job_name(), bootstrap.rank());
  lane_ = std::make_unique<Lane>(process_);
  guard_.emplace(*lane_);
  messenger_ = std::make_unique<Messenger>(*lane_, settings_);
  const auto open_test = [&]() -> Made {
    return {std::make_unique<TestTransport>(network_, *lane_, process_)};
  };
  const auto open_near = [&] { return network == Network::kTest ? open_test() : open_shared_memory(); };
  const auto open_far = [&](bool /*on_one_machine*/) {
    return uses_ucx(network)
               ? runtime::open_ucx_transport(*lane_, process_, ucx::Reach::kThisMachine, settings_)
               : open_test();
  };
  Result<Job> job = join_job(*messenger_, bootstrap, settings_, {open_near, open_far});
  WEFT_TRY(job.status());
  job_ = *job;
  world_ = job_.channel;
  world_.context = derive(job_.channel.context, hash_text("test"));
  return {};
}

Result<std::unique_ptr<Transport>> Member::open_shared_memory() {
  Result<std::unique_ptr<shm::ShmTransport>> transport = shm::ShmTransport::open(*lane_, process_, settings_);
  WEFT_TRY(transport.status());
  neighbourhood_ = &(*transport)->neighbourhood();
  return {std::move(*transport)};
}

Cluster::Cluster(const ClusterOptions& options)
    : options_(options), network_(std::make_unique<TestNetwork>(options.seed)) {}

Cluster::~Cluster() = default;

void Cluster::run(int size, const Function& function) {
  ThreadBootstrap::Store store(concat("job ", job_count_++), size);
  std::atomic<int> meeting_arrivals = 0;
  const auto name = [&](int rank) { return concat("rank ", rank, " of ", size, ", seed ", options_.seed); };
  const auto run_rank = [&](int rank) {
    SCOPED_TRACE(name(rank));
    ThreadBootstrap bootstrap(store, rank);
    Member member(*network_, settings_for(options_), meeting_arrivals);
    if (const Status joined = member.join(options_.network, bootstrap); !joined.ok()) {
      ++meeting_arrivals;
      FAIL() << joined.message();
    }
    // A rank that dies at once must not fail the start-up of another.
    member.meet();
    function(member);
    member.finalize();
  };

  std::vector<std::future<void>> ranks(static_cast<std::size_t>(size));
  for (int rank = 0; rank < size; ++rank) {
    ranks[rank] = std::async(std::launch::async, run_rank, rank);
  }
  const auto deadline = std::chrono::steady_clock::now() + kJobTimeLimit;
  for (int rank = 0; rank < size; ++rank) {
    if (ranks[rank].wait_until(deadline) == std::future_status::timeout) {
      ADD_FAILURE() << name(rank) << " hangs";
      std::abort();
    }
    ranks[rank].get();
  }
}

testing::AssertionResult succeeds(const Status& status) {
  return status.ok() ? testing::AssertionSuccess() : testing::AssertionFailure() << status.message();
}

testing::AssertionResult fails_with(const Status& status, Code code, std::string_view words) {
  if (status.code() == code && status.message().find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "code " << static_cast<int>(status.code()) << ": "
                                     << status.message();
}

}  // namespace weft::test
