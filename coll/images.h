#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "coll/schedule/schedule_run.h"
#include "coll/stream_work.h"

namespace weft::coll {

// A team whose ranks are images, of which each process has one or more. They are ranked by process, and then
// by their local index.
//
// Each local image has a Team of its own, in which a blocking call is the same schedule as a planned one. So
// images may differ in their call styles.
class Images {
 public:
  static constexpr int kMostLocalImages = 1024;

  // Collective, and fails in all ranks if a count is wrong in one.
  static Result<std::unique_ptr<Images>> create(Team& parent, int local_count);

  Images(std::unique_ptr<Team> processes, std::vector<int> counts);

  // A duplicate of the parent.
  Team& processes() const { return *processes_; }
  // By process.
  const std::vector<int>& counts() const { return counts_; }
  int first_rank(int process) const { return first_ranks_[static_cast<std::size_t>(process)]; }
  int process_of(int rank) const;
  int size() const { return first_ranks_.back(); }
  int local_count() const { return static_cast<int>(images_.size()); }
  Team& image(int local) const { return *images_[static_cast<std::size_t>(local)]; }

  // These two take a call for each local image.
  Status check_agreement(std::span<const Collective> calls) const;
  // Returns when all have ended, with the first failure.
  Status run(std::span<const Collective> calls);

  // ---- On streams, for which there is a scheduler

  // The parts of all local images agree.
  Status enqueue(std::span<StreamCall> parts);
  // Waits until each local image's thread has come with its part. The last queues them all.
  Status enqueue_with_the_others(int local, StreamCall part);

 private:
  struct Gathering {
    std::vector<StreamCall> parts;
    int arrivals = 0;
    std::optional<Status> outcome;
  };

  std::unique_ptr<Team> processes_;
  std::vector<int> counts_;
  std::vector<int> first_ranks_;  // by process, and then the size
  std::vector<std::unique_ptr<Team>> images_;
  std::deque<ScheduleRun> runs_;  // by local image; they keep their schedules from call to call
  std::shared_ptr<Gathering> gathering_;
};

}  // namespace weft::coll
