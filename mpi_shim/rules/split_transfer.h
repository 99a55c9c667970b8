#pragma once

#include "host/stream/work.h"
#include "mpi_shim/rules/request_arrays.h"

namespace weft::mpi {

// A send or a receive that a stream starts at one place and waits for at another. No kernel of Weft's runs in
// between, so the data of a GPU waits on the host.
class SplitTransfer {
 public:
  enum class Direction : std::uint8_t { kSend, kReceive };

  // There is no message for MPI_PROC_NULL.
  static std::shared_ptr<SplitTransfer> create(Messenger& messenger, Direction direction,
                                               std::optional<stream::Message> message);
  static std::unique_ptr<stream::Work> start_of(std::shared_ptr<SplitTransfer> transfer);
  static std::unique_ptr<stream::Work> end_of(std::shared_ptr<SplitTransfer> transfer,
                                              const Statuses& statuses, Integer index);

 private:
  class Half;
  class Start;
  class End;

  SplitTransfer(Messenger& messenger, Direction direction, std::optional<stream::Message> message)
      : messenger_(messenger), sends_(direction == Direction::kSend), message_(std::move(message)) {}

  void post();
  Request& request() { return sends_ ? static_cast<Request&>(send_) : receive_; }

  Messenger& messenger_;
  bool sends_;
  std::optional<stream::Message> message_;  // its view is on the host once the start has been queued
  View buffer_;                             // the program's
  LayoutPtr layout_;
  std::unique_ptr<std::byte[]> staging_;
  bool is_posted_ = false;
  SendRequest send_;
  ReceiveRequest receive_;
};

}  // namespace weft::mpi
