#include "host/messaging/requests.h"

#include <algorithm>

#include "host/layout/pack.h"
#include "host/memory/copy.h"
#include "host/messaging/departures.h"
#include "host/messaging/messenger.h"

namespace weft {
namespace {

// A transport knows that a peer is gone, but not its name.
Status name_the_peer(const Status& status, const PeerTable& peers, Peer peer) {
  if (status.code() != Code::kPeerDied && status.code() != Code::kPeerFinalized) {
    return status;
  }
  if (Status departure = peers.departure(peer); !departure.ok()) {
    return departure;
  }
  WEFT_TRY(peers[peer].verdict);
  return error(status.code(), peers.name(peer),
               status.code() == Code::kPeerDied ? " has died" : " has finalized");
}

}  // namespace

std::string SendRequest::describe() const {
  return concat("send to ", messenger_->lane().peers().name(destination_), " with tag ", tag_);
}

Status SendRequest::tidy_up(const Status& status) {
  staged_.reset();
  layout_.reset();
  // That is how an offer ends that no receive has taken.
  cancelled_ = cancelling_ && status.code() == Code::kPeerFinalized;
  if (!cancelled_ && status.code() == Code::kPeerFinalized) {
    WEFT_TRY(messenger_->revocation_of(context_));
  }
  return cancelled_ ? Status() : name_the_peer(status, messenger_->lane().peers(), destination_);
}

std::string ReceiveRequest::describe() const {
  return "receive " + describe_source(messenger_->lane().peers(), *group_, envelope);
}

Status ReceiveRequest::check_filled() const {
  if (cancelled_ || arrival_.size_bytes == buffer_.size) {
    return {};
  }
  return error(Code::kMismatch, "the message from rank ", arrival_.source, " with tag ", arrival_.tag,
               " has ", arrival_.size_bytes, " bytes, but the buffer has ", buffer_.size);
}

Status ReceiveRequest::find_doubt() const {
  const bool is_open = linked() && envelope.source == kAnySource;
  return is_open ? find_death(messenger_->lane(), *group_, messenger_->excused_in(envelope.context))
                 : Status();
}

void ReceiveRequest::list_awaited(std::vector<Peer>& peers) const {
  if (const int source = linked() ? envelope.source : arrival_.source; source != kAnySource) {
    peers.push_back((*group_)[source]);
  }
}

// Once matched, the transfer ends by itself.
Status ReceiveRequest::obstacle() {
  return linked() ? messenger_->obstacle_to(*group_, envelope) : Status();
}

void ReceiveRequest::abandon(Status reason) {
  leave_queue();
  arrival_ = {};
  layout_.reset();
  Request::complete(std::move(reason));
}

void ReceiveRequest::fill_slowly(Envelope sent, Bytes payload) {
  View place = match(sent, payload.size());
  if (!place.on_host()) {
    place = stage(payload.size());  // the payload will be gone before a copy to there is done
  }
  unpack_shared(place, 0, payload);
  complete({});
}

View ReceiveRequest::match(const Envelope& sent, std::size_t size_bytes) {
  sent_bytes_ = size_bytes;
  arrival_ = {sent.source, sent.tag, std::min(size_bytes, buffer_.size)};
  if (size_bytes <= buffer_.size) {
    View front = buffer_;
    front.size = size_bytes;
    return front;
  }
  return stage(size_bytes);
}

View ReceiveRequest::stage(std::size_t size_bytes) {
  staged_ = std::make_unique_for_overwrite<std::byte[]>(size_bytes);
  return Buffer::host(staged_.get(), size_bytes);
}

void ReceiveRequest::complete(Status status) {
  if (status.ok() && staged_ && !unstaging_ && arrival_.size_bytes != 0) {
    const Buffer kept = Buffer::host(staged_.get(), arrival_.size_bytes);
    unstaging_ = true;  // the copy completes this request a second time
    start_copy(buffer_, kept, *this);
    return;
  }
  if (status.ok() && sent_bytes_ > buffer_.size) {
    status = error(Code::kTruncated, "the message from rank ", arrival_.source, " with tag ", arrival_.tag,
                   " has ", sent_bytes_, " bytes, but the buffer holds only ", buffer_.size);
  }
  unstaging_ = false;
  staged_.reset();
  layout_.reset();
  Request::complete(name_the_peer(status, messenger_->lane().peers(), (*group_)[arrival_.source]));
}

}  // namespace weft
