#pragma once

#include <memory>
#include <string>

#include "host/engine/request.h"
#include "host/kernels/kernels.h"
#include "host/layout/flat_layout.h"
#include "host/messaging/match_queue.h"

namespace weft {

class Messenger;

// Callers own requests, and may start another operation on one that is done.

class SendRequest final : public Request {
 public:
  Peer destination() const { return destination_; }
  bool cancelled() const { return cancelled_; }

  std::string describe() const override;
  void list_awaited(std::vector<Peer>& peers) const override { peers.push_back(destination_); }
  void complete(Status status) override {
    if (!status.ok() || staged_ || layout_) [[unlikely]] {
      status = tidy_up(status);
    }
    Request::complete(std::move(status));
  }

 private:
  friend class Messenger;

  void begin(const Messenger& messenger, ContextId context, Peer destination, int tag) {
    rearm();
    cancelling_ = false;
    cancelled_ = false;
    messenger_ = &messenger;
    context_ = context;
    destination_ = destination;
    tag_ = tag;
    offer_number_ = 0;
  }
  Status tidy_up(const Status& status);

  bool cancelling_ = false;
  bool cancelled_ = false;
  const Messenger* messenger_ = nullptr;
  ContextId context_{};
  Peer destination_{};
  int tag_ = 0;
  std::uint64_t offer_number_ = 0;       // 0 unless it was offered
  std::unique_ptr<std::byte[]> staged_;  // a packed host copy of the payload
  LayoutPtr layout_;
};

class ReceiveRequest final : public Request, private PostedQueue::Entry {
 public:
  // Valid once the request is done, also if the message was truncated.
  const Arrival& arrival() const { return arrival_; }
  bool cancelled() const { return cancelled_; }
  // After a success, for a caller to whom a short message is a mistake.
  Status check_filled() const;
  // For one from any source that has not matched: the death of a rank that might have sent it.
  Status find_doubt() const;

  std::string describe() const override;
  void list_awaited(std::vector<Peer>& peers) const override;
  Status obstacle() override;
  void abandon(Status reason) override;
  void complete(Status status) override;

 private:
  friend class Messenger;

  [[gnu::always_inline]] void begin(const Messenger& messenger, const Group& group, const View& buffer) {
    rearm();
    messenger_ = &messenger;
    group_ = &group;
    buffer_ = buffer.buffer();
    buffer_.layout = buffer.layout;
    cancelled_ = false;
  }
  // Takes a message that is at hand.
  void fill(const Envelope& sent, Bytes payload) {
    if (takes_plainly(payload.size())) [[likely]] {
      copy_shared(finish_plainly(sent, payload.size()), payload.data(), payload.size());
    } else {
      fill_slowly(sent, payload);
    }
  }
  bool takes_plainly(std::size_t size_bytes) const {
    return buffer_.on_host() && buffer_.is_contiguous() && size_bytes <= buffer_.size;
  }
  // Completes it, and gives the place to which the caller then copies the message.
  [[gnu::always_inline]] std::byte* finish_plainly(const Envelope& sent, std::size_t size_bytes) {
    arrival_ = {sent.source, sent.tag, size_bytes};
    succeed_plainly();
    return buffer_.origin;
  }
  void fill_slowly(Envelope sent, Bytes payload);
  // Notes the message that has matched, and gives the place for it: the caller's buffer or else a staging
  // buffer.
  View match(const Envelope& sent, std::size_t size_bytes);
  View stage(std::size_t size_bytes);

  const Messenger* messenger_ = nullptr;
  const Group* group_ = nullptr;
  View buffer_;
  Arrival arrival_;
  bool cancelled_ = false;
  bool unstaging_ = false;
  std::size_t sent_bytes_ = 0;
  std::unique_ptr<std::byte[]>
      staged_;  // a message that is too long, or at hand and bound for another memory space
  LayoutPtr layout_;
};

}  // namespace weft
