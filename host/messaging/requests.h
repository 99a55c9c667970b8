#pragma once

#include <memory>
#include <string>

#include "host/engine/request.h"
#include "host/memory/buffer.h"
#include "host/messaging/match_queue.h"

namespace weft {

class Lane;

// Callers own requests, and may start another operation on one that is done.

class SendRequest final : public Request {
 public:
  std::string describe() const override;
  void complete(Status status) override {
    if (!status.ok() || staged_) [[unlikely]] {
      status = tidy_up(status);
    }
    Request::complete(std::move(status));
  }

 private:
  friend class Messenger;

  Status tidy_up(const Status& status);

  const Lane* lane_ = nullptr;
  Peer destination_{};
  int tag_ = 0;
  std::unique_ptr<std::byte[]> staged_;  // a host copy of a payload in another memory space
};

class ReceiveRequest final : public Request, private MatchEntry {
 public:
  // Valid once the request is done, also if the message was truncated.
  const Arrival& arrival() const { return arrival_; }
  bool cancelled() const { return cancelled_; }

  std::string describe() const override;
  Status obstacle() override;
  void abandon(Status reason) override;
  void complete(Status status) override {
    if (!status.ok() || staged_) [[unlikely]] {
      complete_slowly(std::move(status));
    } else {
      Request::complete({});
    }
  }

 private:
  friend class Messenger;

  // Notes the message that has matched, and gives the place for it: the caller's buffer or else a staging
  // buffer.
  std::byte* match(const Envelope& sent, std::size_t size_bytes) {
    arrival_ = {sent.source, sent.tag, size_bytes};
    return size_bytes <= buffer_.size && buffer_.on_host() ? buffer_.data : stage();
  }
  std::byte* stage();
  void complete_slowly(Status status);

  Lane* lane_ = nullptr;
  const Group* group_ = nullptr;
  Buffer buffer_;
  Arrival arrival_;
  bool cancelled_ = false;
  bool unstaging_ = false;
  std::size_t sent_bytes_ = 0;
  std::unique_ptr<std::byte[]>
      staged_;  // holds a message that is too long, or is bound for another memory space
};

}  // namespace weft
