#pragma once

#include <deque>
#include <optional>

#include "coll/collective.h"
#include "coll/schedule/schedule.h"
#include "coll/staging.h"
#include "host/memory/copy.h"
#include "host/messaging/messenger.h"

namespace weft::coll {

// Runs a collective as a schedule of messages, advanced by the lane's progress.
//
// After a failure it goes on to the end, and sends the failure in place of each message. So every rank that
// depends on the failed one learns the cause, none is left waiting, and no message is left over for a later
// call.
class ScheduleRun final : public Request, private Task {
 public:
  ScheduleRun(Messenger& messenger, const Channel& channel) : messenger_(messenger), channel_(channel) {}

  // Gives the algorithm's name. `so_far` is the outcome of the call's earlier stages.
  std::string_view start(const Collective& call, int tag, const Status& so_far);

  std::string describe() const override;

 private:
  enum class Stage : std::uint8_t { kCopying, kStepping, kCopyingOut };

  struct Receive {
    ReceiveRequest request;
    std::size_t expected_bytes = 0;
  };

  bool advance() override;
  void step_on();
  void begin(const Step& step);
  void begin_copy(const Buffer& to, const Buffer& from);
  bool messages_are_done();
  void finish();
  void note(const Status& status);
  Buffer resolve(Slice slice) const;

  Messenger& messenger_;
  const Channel& channel_;
  Collective call_;
  int tag_ = 0;
  Schedule schedule_;
  std::size_t next_step_ = 0;
  Stage stage_ = Stage::kStepping;
  Status outcome_;

  // Each holds the messages since the last wait, and keeps its storage.
  std::deque<SendRequest> sends_;
  std::deque<Receive> receives_;
  std::size_t send_count_ = 0;
  std::size_t receive_count_ = 0;

  std::unique_ptr<std::byte[]> scratch_;
  std::size_t scratch_bytes_ = 0;
  std::optional<Staging> staging_;
  CopyRequest copy_;
};

}  // namespace weft::coll
