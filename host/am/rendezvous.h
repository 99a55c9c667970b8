#pragma once

#include <memory>
#include <unordered_map>

#include "host/am/core.h"
#include "host/engine/joint_request.h"

namespace weft::am {

// Tells the origin of the message in `frame` why it failed, and declines its offer if it is unanswered.
void refuse(Lane& lane, Peer source, Bytes frame, const Offer* offer, const Status& cause);

// The target's side of rendezvous, from the header handler until the payload has landed. Each is known by the
// serial of that handler's run.
class Rendezvous {
 public:
  explicit Rendezvous(Core& core);
  ~Rendezvous();

  void open(std::uint64_t serial, Peer source, Bytes frame, const Offer& offer);
  // After the header handler. A payload that is on its way keeps the request's credit until it has landed;
  // one whose destination is still open must not, or the program could block the origin by waiting.
  bool take_credit(std::uint64_t serial);

  // Only the front of `destination` is filled. One that is too small leaves the choice open.
  Status accept(std::uint64_t serial, View destination, JointRequest* landed, Callback then);
  Status refuse(std::uint64_t serial, const Status& cause);
  void refuse_all(const Status& cause);

  // The program will never decide. In its header handler the refusal waits, since an exception may be why.
  void drop(std::uint64_t serial);
  // After that handler: refuses what it dropped, for `cause` if there is one. False if there is nothing.
  bool refuse_dropped(const Status& cause = {});

 private:
  class Transfer;

  Result<Transfer*> find_undecided(std::uint64_t serial);
  Status neglect() const;
  void finish(Transfer& transfer, Status outcome);

  Core& core_;
  std::unordered_map<std::uint64_t, std::unique_ptr<Transfer>> transfers_;
  std::uint64_t dropped_ = 0;  // the running handler's serial, or 0
};

}  // namespace weft::am
