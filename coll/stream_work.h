#pragma once

#include <span>

#include "coll/team.h"
#include "host/stream/scheduler.h"

namespace weft::coll {

// The part of one rank, or of one image, in a stream-ordered collective. Its buffers' spaces are left open.
struct StreamCall {
  Team* team = nullptr;
  Collective call;
  std::unique_ptr<Blocks> blocks;  // the call's
  stream::Handle stream{};
  bool is_handed_over = false;  // by its thread, to one that queues all images' parts
};

// The stream-ordered collectives of one team of processes. A call that is refused does not count as one of
// the team's. The first that could be a kernel waits for the other ranks. Work that is queued outlives this.
class StreamCollectives {
 public:
  virtual ~StreamCollectives() = default;

  // Collective, where each process is one rank. Does now the set-up that the first call would do.
  virtual Status prepare(stream::Handle stream, stream::Api api) = 0;
  // With a part for each of this process's images.
  virtual Status enqueue(std::span<StreamCall> images, stream::Api api) = 0;
  // Calls on one stream that do not depend on each other, where each process is one rank. Small ones of a
  // kind share one launch.
  virtual Status enqueue_together(std::span<StreamCall> calls, stream::Api api) = 0;
};

// There is a scheduler for streams. Unless `counts` is empty, the processes have so many images.
inline StreamCollectives& stream_collectives_of(Team& processes, std::span<const int> counts = {}) {
  std::shared_ptr<StreamCollectives>& known = processes.stream_collectives();
  if (known == nullptr) {
    known = processes.resources().make_stream_collectives(processes, {counts.begin(), counts.end()});
  }
  return *known;
}

inline Status enqueue(Team& team, const Collective& call, std::unique_ptr<Blocks> blocks,
                      stream::Handle stream, stream::Api api) {
  StreamCall part{&team, call, std::move(blocks), stream};
  return stream_collectives_of(team).enqueue({&part, 1}, api);
}

}  // namespace weft::coll
