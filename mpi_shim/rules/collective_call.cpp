#include "mpi_shim/rules/collective_call.h"

#include "coll/schedule/schedule_run.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/request_table.h"
#include "mpi_shim/rules/streams.h"

namespace weft::mpi {
namespace {

class CollectiveActivity final : public Activity {
 public:
  // The request keeps the team's communicator alive.
  CollectiveActivity(Holdings holdings, coll::Team& team)
      : holdings_(std::move(holdings)), team_(team), run_(team.lend_run()) {}
  ~CollectiveActivity() override { team_.give_back(std::move(run_)); }

  coll::ScheduleRun& run() { return *run_; }

  Request* pending() override { return unless_done(*run_); }
  Status outcome() const override { return run_->status(); }
  void conclude(Receipt& /*status*/, bool /*is_last*/) override {
    if (!std::exchange(has_delivered_, true) && outcome().ok()) {
      holdings_.staging.deliver();
    }
  }

  void cancel() override { refuse(); }
  std::optional<Error> let_go() override {
    // Programs free one that MPI_Request_get_status has shown to be complete.
    if (!is_idle() && !has_delivered_) {
      refuse();
    }
    return std::nullopt;
  }

 private:
  [[noreturn]] static void refuse() {
    reject(ErrorClass::kRequest,
           "request belongs to a collective that has started, and can only be completed");
  }

  void restart() override {
    holdings_.staging.refresh();
    has_delivered_ = false;
    run_->start();
  }

  Holdings holdings_;
  coll::Team& team_;
  std::unique_ptr<coll::ScheduleRun> run_;
  bool has_delivered_ = false;
};

}  // namespace

void CollectiveCall::set_special_root(Integer given) {
  if (!is_inter() || (given != symbol::kRoot && given != symbol::kProcNull)) {
    reject_value(ErrorClass::kRoot, "root", given, is_inter() ? "but the remote group" : "but comm",
                 " has ranks 0 to ", partners() - 1);
  }
  root = given == symbol::kRoot ? coll::Bridge::kThisProcess : coll::Bridge::kAnotherOfThisSide;
}

void CollectiveCall::hand_out(coll::Team& team) {
  using Repetition = coll::Team::Repetition;

  if (style_.is_persistent) {
    check_hints(style_.info);
  }
  auto activity = std::make_unique<CollectiveActivity>(std::move(static_cast<Holdings&>(*this)), team);
  coll::ScheduleRun& run = activity->run();
  run.mark_left_alone(true);
  team.enter(run, *this, style_.is_persistent ? Repetition::kPersistent : Repetition::kOnce);
  if (style_.is_persistent) {
    *style_.request = open_persistent_request(comm_, std::move(activity));
    return;
  }
  *style_.request = open_request(comm_, std::move(activity));
  run.start();
}

// A stream has no stand-ins, so there the rank's own share takes the result first.
void CollectiveCall::move_output_aside(std::size_t own_share_offset) {
  if (!style_.is_on_stream) {
    output = staging.set_aside(output, Access::kWrite);
    return;
  }
  final_place_ = std::exchange(output, input.slice(own_share_offset, output.size)).data;
}

// Every rank checks every share, so that none goes on alone.
void CollectiveCall::check_shares_can_move(std::span<const std::size_t> offsets) const {
  for (std::size_t owner = 1; style_.is_on_stream && owner + 1 < offsets.size(); ++owner) {
    const std::size_t share_bytes = offsets[owner + 1] - offsets[owner];
    if (offsets[owner] != 0 && offsets[owner] < share_bytes) {
      reject(ErrorClass::kBuffer, "with MPI_IN_PLACE on a stream, rank ", owner, "'s share of ", share_bytes,
             " bytes must not be longer than the ", offsets[owner], " bytes before it");
    }
  }
}

void CollectiveCall::queue_on_stream(coll::Team& team) {
  enqueue_collective(team, *this, std::move(owned_blocks), style_.stream);
  if (final_place_ != nullptr) {
    copy_on_stream(team, Buffer::host(final_place_, output.size), output, style_.stream);
  }
}

void check_own_block(std::size_t sent_bytes, std::size_t room_bytes, bool may_be_shorter) {
  if (sent_bytes > room_bytes || (sent_bytes < room_bytes && !may_be_shorter)) [[unlikely]] {
    reject(sent_bytes > room_bytes ? ErrorClass::kTruncate : ErrorClass::kCount, "this rank sends itself ",
           sent_bytes, " bytes by its sendcount, but takes ", room_bytes, " by its recvcount");
  }
}

}  // namespace weft::mpi
