#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "host/messaging/messenger.h"
#include "host/rma/window.h"

namespace weft::stream {

// What a stream-ordered call does each time its stream reaches it. It holds all that it needs but the
// buffers, so the program may free a team or a layout meanwhile. It runs inside progress, and never waits.
class Work {
 public:
  Work() = default;
  Work(const Work&) = delete;
  Work& operator=(const Work&) = delete;
  virtual ~Work() = default;

  // Such as "send to rank 3 with tag 7".
  virtual std::string describe() const = 0;
  // The local buffers. Whoever queues the work fills in their spaces.
  virtual std::vector<View*> views() = 0;
  // The one among them that it sends, or null.
  virtual const View* source() const = 0;
  // Once, when the spaces have been filled in, on the thread that queues it.
  virtual void take_spaces() {}
  virtual bool uses(const rma::Window& /*window*/) const { return false; }

  virtual void start() = 0;
  // The outcome, once the buffers are free or filled. A failure names the operation.
  virtual std::optional<Status> poll() = 0;
  // Stops waiting for a partner that has not come yet.
  virtual void cancel() {}
};

struct Message {
  std::shared_ptr<const Group> group;  // the channel's
  Channel channel;
  int rank = 0;  // of the other end
  int tag = 0;
  View view;
  bool must_fill = false;  // a receive fails if the message is shorter
};

// They start together and in their order, so ranks can swap messages of any size.
std::unique_ptr<Work> make_exchange(Messenger& messenger, std::vector<Message> outgoing,
                                    std::vector<Message> incoming);
std::unique_ptr<Work> make_exchange(Messenger& messenger, std::optional<Message> outgoing,
                                    std::optional<Message> incoming);

// The put ends once it has taken effect at its target. Both fail if the window has gone by then.
std::unique_ptr<Work> make_put(rma::Window& window, const View& source, const rma::Place& target,
                               const rma::Notice& notice = {});
std::unique_ptr<Work> make_get(rma::Window& window, const View& destination, const rma::Place& target);

}  // namespace weft::stream
