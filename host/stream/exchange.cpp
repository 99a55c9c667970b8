#include "host/stream/work.h"

namespace weft::stream {
namespace {

class Exchange final : public Work {
 public:
  Exchange(Messenger& messenger, std::optional<Message> outgoing, std::optional<Message> incoming)
      : messenger_(messenger), outgoing_(std::move(outgoing)), incoming_(std::move(incoming)) {
    for (const View* view : views()) {
      layouts_.push_back(retain_layout(*view));
    }
  }

  std::string describe() const override {
    return concat(outgoing_ ? describe_send() : "", outgoing_ && incoming_ ? " and " : "",
                  incoming_ ? describe_receive() : "");
  }

  std::vector<View*> views() override {
    std::vector<View*> views;
    if (outgoing_) {
      views.push_back(&outgoing_->view);
    }
    if (incoming_) {
      views.push_back(&incoming_->view);
    }
    return views;
  }

  const View* source() const override { return outgoing_ ? &outgoing_->view : nullptr; }

  void start() override {
    if (incoming_) {
      messenger_.receive(incoming_->channel, incoming_->rank, incoming_->tag, incoming_->view, receive_);
    }
    if (outgoing_) {
      messenger_.send(outgoing_->channel, outgoing_->rank, outgoing_->tag, outgoing_->view, send_);
    }
  }

  std::optional<Status> poll() override {
    const bool has_sent = !outgoing_ || has_ended(send_);
    const bool has_received = !incoming_ || has_ended(receive_);
    if (!has_sent || !has_received) {
      return std::nullopt;
    }
    if (!send_.status().ok()) {
      return send_.status().within(describe_send());
    }
    return receive_.status().ok() ? Status() : receive_.status().within(describe_receive());
  }

  void cancel() override {
    if (outgoing_) {
      messenger_.cancel(send_);
    }
    if (incoming_ && !receive_.done()) {
      Messenger::cancel(receive_);
    }
  }

 private:
  // The stream is blocked on the request, so an obstacle ends it as it would end a blocking call.
  static bool has_ended(Request& request) {
    if (Status obstacle = request.done() ? Status() : request.obstacle(); !obstacle.ok()) {
      request.abandon(std::move(obstacle));
    }
    return request.done();
  }

  std::string describe_send() const {
    return concat("send to rank ", outgoing_->rank, " with tag ", outgoing_->tag);
  }

  std::string describe_receive() const {
    return concat("receive from ",
                  incoming_->rank == kAnySource ? "any rank" : concat("rank ", incoming_->rank), " with ",
                  incoming_->tag == kAnyTag ? "any tag" : concat("tag ", incoming_->tag));
  }

  Messenger& messenger_;
  std::optional<Message> outgoing_;
  std::optional<Message> incoming_;
  std::vector<LayoutPtr> layouts_;
  SendRequest send_;
  ReceiveRequest receive_;
};

}  // namespace

std::unique_ptr<Work> make_exchange(Messenger& messenger, std::optional<Message> outgoing,
                                    std::optional<Message> incoming) {
  return std::make_unique<Exchange>(messenger, std::move(outgoing), std::move(incoming));
}

}  // namespace weft::stream
