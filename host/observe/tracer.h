// Brings the timelines of a job's ranks into one file. Rank 0 asks, and the others' handlers answer:
//
//   rank 0                                         every other rank
//   start:   creates the file
//            which clock?                     -->  its machine and time namespace, once it records
//            time? (to one rank of a clock)   -->  a reading
//            release, or the failure          -->  returns to the program
//   finish:  time? (again, for the drift)     -->  a reading
//            events? (with its clock's map)   -->  the next piece of text, until there is none
//            release                          -->  may exit
//
// So only rank 0 needs the file, and it holds one piece at a time.

#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "host/engine/lane.h"
#include "host/observe/recorder.h"
#include "host/observe/trace_file.h"
#include "host/observe/trace_text.h"
#include "host/peers/group.h"

namespace weft {

class Tracer final : private Handler {
 public:
  // Before the lane first makes progress.
  explicit Tracer(Lane& lane);
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;

  // Collective. If the file cannot be written, it fails on all ranks. The group outlives the tracer.
  Status start(const Group& job, const std::string& path, std::size_t capacity_events);
  // Ends the recording.
  void stop();
  // Collective, but steps over dead ranks. The ranks may have said goodbye. Only rank 0 can fail.
  Status finish();

 private:
  enum class Kind : std::uint8_t { kAskClock, kAskTime, kAskEvents, kAnswer, kRelease };

  // A clock that is not rank 0's.
  struct OtherClock {
    int first_rank = 0;
    ClockProbe at_start;
    ClockMap map;
  };

  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes header, const Offer& offer) override;
  void send(Peer peer, Kind kind, Bytes payload);
  void answer_if_ready();
  Timeline& timeline() { return lane_.observer().turn_on().timeline(); }
  std::string next_piece(const ClockMap& clock, std::size_t most_bytes);
  Result<std::string> await(int rank, std::optional<std::string>& arrival);

  // ---- Rank 0 only

  Result<std::string> ask(int rank, Kind kind, Bytes payload = {});
  // `is_last` if this process may exit next.
  void release_all(const Status& outcome, bool is_last);
  Status find_clocks();
  Result<ClockProbe> probe(int rank);
  void map_clocks();
  Status copy_events(int rank);

  Lane& lane_;
  const Group* job_ = nullptr;
  int rank_ = 0;
  bool clock_is_asked_ = false;
  std::optional<TraceText> text_;
  std::optional<std::string> release_;  // holds the text of a failure, if any

  std::optional<std::string> answer_;
  TraceFile file_;
  ClockMap own_clock_;
  std::map<std::string, OtherClock> other_clocks_;
  std::vector<const ClockMap*> clocks_;  // by rank
};

}  // namespace weft
