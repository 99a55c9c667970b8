#pragma once

#include <list>

#include "coll/schedule/schedule_run.h"
#include "coll/stream_work.h"

namespace weft::coll {

// A stream-ordered collective as schedules of messages: one for each image that uses the stream.
class ScheduleWork : public stream::Work {
 public:
  // It counts as a call of the team's, which takes retract_persistent_plan() if the work is never queued.
  void add(StreamCall& image) { parts_.emplace_back(image); }

  std::string describe() const override { return parts_.front().run.describe(); }
  std::vector<View*> views() override;
  const View* source() const override;
  void take_spaces() override;
  void start() override { start_after({}); }
  std::optional<Status> poll() override;
  void cancel() override;

 protected:
  // A failure of an earlier stage is passed on to the other ranks.
  void start_after(const Status& so_far);

 private:
  struct Part {
    explicit Part(StreamCall& image);

    Collective call;
    std::unique_ptr<Blocks> blocks;
    View input;
    View output;
    ScheduleRun run;
  };

  std::list<Part> parts_;
};

}  // namespace weft::coll
