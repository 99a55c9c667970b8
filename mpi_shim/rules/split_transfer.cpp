#include "mpi_shim/rules/split_transfer.h"

#include "host/memory/copy.h"
#include "mpi_shim/rules/receipts.h"

namespace weft::mpi {

class SplitTransfer::Half : public stream::Work {
 public:
  explicit Half(std::shared_ptr<SplitTransfer> transfer)
      : transfer_(std::move(transfer)), buffer_(transfer_->buffer_) {}

  std::string describe() const override {
    return transfer_->sends_ ? "non-blocking send" : "non-blocking receive";
  }
  std::vector<View*> views() override { return {&buffer_}; }
  const View* source() const override { return nullptr; }

 protected:
  std::shared_ptr<SplitTransfer> transfer_;
  View buffer_;  // in the space of this half's kernel
  Completion copied_;
};

class SplitTransfer::Start final : public Half {
 public:
  using Half::Half;

  void take_spaces() override {
    if (!buffer_.on_host()) {
      transfer_->staging_ = std::make_unique_for_overwrite<std::byte[]>(buffer_.size);
      transfer_->message_->view = Buffer::host(transfer_->staging_.get(), buffer_.size);
    }
  }

  void start() override {
    copied_.rearm();
    if (transfer_->sends_ && !buffer_.on_host()) {
      start_copy(transfer_->message_->view, buffer_, copied_);
    } else {
      copied_.complete({});
    }
  }

  std::optional<Status> poll() override {
    if (!copied_.done()) {
      return std::nullopt;
    }
    if (copied_.status().ok() && transfer_->message_) {
      transfer_->post();
    }
    return copied_.status().ok() ? Status() : copied_.status().within(describe());
  }
};

class SplitTransfer::End final : public Half {
 public:
  End(std::shared_ptr<SplitTransfer> transfer, const Statuses& statuses, Integer index)
      : Half(std::move(transfer)), statuses_(statuses), index_(index) {}

  void start() override {
    copied_.rearm();
    has_arrived_ = false;
  }

  std::optional<Status> poll() override {
    if (!transfer_->is_posted_) {
      statuses_.set(index_, kFromProcNull);
      return Status();
    }
    Request& request = transfer_->request();
    if (Status obstacle = request.done() ? Status() : request.obstacle(); !obstacle.ok()) {
      request.abandon(std::move(obstacle));
    }
    if (request.done() && !std::exchange(has_arrived_, true)) {
      deliver();
    }
    if (!copied_.done()) {
      return std::nullopt;
    }
    transfer_->is_posted_ = false;
    const Status& outcome = request.status().ok() ? copied_.status() : request.status();
    return outcome.ok() ? Status() : outcome.within(describe());
  }

  void cancel() override {
    if (!transfer_->is_posted_ || transfer_->request().done()) {
      return;
    }
    if (transfer_->sends_) {
      transfer_->messenger_.cancel(transfer_->send_);
    } else {
      Messenger::cancel(transfer_->receive_);
    }
  }

 private:
  void deliver() {
    Receipt status;
    if (!transfer_->sends_) {
      fill(status, transfer_->receive_);
    }
    statuses_.set(index_, status);
    start_copy({buffer_}, {transfer_->message_->view}, buffer_.on_host() ? 0 : status.size_bytes, copied_);
  }

  Statuses statuses_;
  Integer index_;
  bool has_arrived_ = false;
};

std::shared_ptr<SplitTransfer> SplitTransfer::create(Messenger& messenger, Direction direction,
                                                     std::optional<stream::Message> message) {
  // If the stream never reaches the end, as after a fault, the engine may use the transfer for good.
  const auto destroy_if_idle = [](SplitTransfer* transfer) {
    if (!transfer->is_posted_ || transfer->request().done()) {
      delete transfer;
    }
  };
  std::shared_ptr<SplitTransfer> made(new SplitTransfer(messenger, direction, std::move(message)),
                                      destroy_if_idle);
  if (made->message_) {
    made->buffer_ = made->message_->view;
    made->layout_ = retain_layout(made->buffer_);
  }
  return made;
}

std::unique_ptr<stream::Work> SplitTransfer::start_of(std::shared_ptr<SplitTransfer> transfer) {
  return std::make_unique<Start>(std::move(transfer));
}

std::unique_ptr<stream::Work> SplitTransfer::end_of(std::shared_ptr<SplitTransfer> transfer,
                                                    const Statuses& statuses, Integer index) {
  return std::make_unique<End>(std::move(transfer), statuses, index);
}

// A graph that holds only the start may be launched again too early.
void SplitTransfer::post() {
  if (std::exchange(is_posted_, true) && !request().done()) {
    return;
  }
  if (sends_) {
    messenger_.send(message_->channel, message_->rank, message_->tag, message_->view, send_);
  } else {
    messenger_.receive(message_->channel, message_->rank, message_->tag, message_->view, receive_);
  }
}

}  // namespace weft::mpi
