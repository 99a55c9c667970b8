#pragma once

#include <chrono>
#include <list>
#include <optional>

#include "host/engine/transport.h"
#include "host/kernels/kernels.h"
#include "host/messaging/match_queue.h"

namespace weft {

class ReceiveRequest;

// A message that came before its receive.
class KeptMessage : private UnexpectedQueue::Entry {
 public:
  Arrival arrival() const {
    return {envelope.source, envelope.tag, kind_ == Kind::kOffer ? offer_.size_bytes : payload_bytes_};
  }

 private:
  friend class KeptMessages;
  friend class Messenger;

  enum class Kind : std::uint8_t { kPayload, kOffer, kAbsorbing, kFailure };

  Bytes payload() const { return {storage_.get(), payload_bytes_}; }
  // It loses its contents.
  void resize_payload(std::size_t size_bytes);
  void set_payload(Bytes bytes);

  Kind kind_ = Kind::kPayload;
  Peer source_{};
  std::size_t payload_bytes_ = 0;
  std::size_t capacity_bytes_ = 0;
  std::unique_ptr<std::byte[]> storage_;
  Offer offer_;
  std::uint64_t offer_number_ = 0;

  // Of an offer that this process may take in place of a receive.
  std::optional<std::list<KeptMessage*>::iterator> turn_;
  std::chrono::steady_clock::time_point kept_at_;
  ReceiveRequest* taker_ = nullptr;  // it matched while the payload was on its way
};

// Owns them all: those in the queue, those that were claimed from it, and spare ones with their storage.
class KeptMessages {
 public:
  KeptMessages() = default;
  KeptMessages(const KeptMessages&) = delete;
  KeptMessages& operator=(const KeptMessages&) = delete;
  ~KeptMessages();

  KeptMessage& add(const Envelope& sent, Bytes payload);
  // The oldest in the queue that a receive would accept, or null.
  KeptMessage* find(const Envelope& wanted) { return static_cast<KeptMessage*>(queue_.find(wanted)); }
  // It can no longer be found.
  void claim(KeptMessage& message);
  void remove(KeptMessage& message);

  // ---- The same with no call, while the queue is plain

  bool is_empty() const { return queue_.empty(); }
  bool is_plain() const { return queue_.is_plain(); }
  // For a short payload. Null if it would have to allocate.
  [[gnu::always_inline]] KeptMessage* try_add(const Envelope& sent, Bytes payload) {
    if (spare_.empty() || message_of(spare_.front()).capacity_bytes_ < payload.size()) [[unlikely]] {
      return nullptr;
    }
    KeptMessage& message = take_spare();
    message.payload_bytes_ = payload.size();
    queue_.push_back_plainly(message, sent);
    copy_short(message.storage_.get(), payload.data(), payload.size());
    return &message;
  }
  [[gnu::always_inline]] KeptMessage* find_exactly(const Envelope& wanted) {
    return static_cast<KeptMessage*>(queue_.find_exactly(wanted));
  }
  // Those that hold little are kept in greater numbers. A short message that took over the longest storage
  // would hold far more than it is charged.
  bool can_be_spare(const KeptMessage& message) const {
    return (spare_count_ < 256 && message.capacity_bytes_ <= kMaxPayloadLimitBytes) ||
           (spare_count_ < 4096 && message.capacity_bytes_ <= kCacheLineBytes);
  }
  [[gnu::always_inline]] void make_spare(KeptMessage& message) {
    message.leave_queue();
    spare_.push_front(static_cast<Link&>(message));
    ++spare_count_;
  }

  // In both, `visit` may remove the message that it is given, but no other.
  template <class Visitor>
  void for_each_queued(Visitor visit) const {
    queue_.for_each([&](UnexpectedQueue::Entry& entry) { visit(static_cast<KeptMessage&>(entry)); });
  }
  template <class Visitor>
  void for_each(Visitor visit) const {
    claimed_.for_each([&](Link& link) { visit(message_of(link)); });
    for_each_queued(visit);
  }

 private:
  using Link = UnexpectedQueue::Link;

  static KeptMessage& message_of(Link& link) { return static_cast<KeptMessage&>(link); }
  [[gnu::always_inline]] KeptMessage& take_spare() {
    Link& link = spare_.front();
    link.unlink();
    --spare_count_;
    return message_of(link);
  }
  static void destroy(KeptMessage& message);

  UnexpectedQueue queue_;
  IntrusiveList<Link> claimed_;
  IntrusiveList<Link> spare_;
  std::size_t spare_count_ = 0;
};

}  // namespace weft
