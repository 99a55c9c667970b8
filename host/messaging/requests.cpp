#include "host/messaging/requests.h"

#include <algorithm>

#include "host/memory/memory_space.h"
#include "host/messaging/departures.h"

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
  return error(status.code(), peers.name(peer),
               status.code() == Code::kPeerDied ? " has died" : " has finalized");
}

}  // namespace

std::string SendRequest::describe() const {
  return concat("send to ", lane_->peers().name(destination_), " with tag ", tag_);
}

Status SendRequest::tidy_up(const Status& status) {
  staged_.reset();
  return name_the_peer(status, lane_->peers(), destination_);
}

std::string ReceiveRequest::describe() const {
  return "receive " + describe_source(lane_->peers(), *group_, envelope);
}

// Once matched, the transfer ends by itself.
Status ReceiveRequest::obstacle() {
  return linked() ? source_obstacle(*lane_, *group_, envelope.source) : Status();
}

void ReceiveRequest::abandon(Status reason) {
  leave_queue();
  Request::complete(std::move(reason));
}

std::byte* ReceiveRequest::stage() {
  sent_bytes_ = arrival_.size_bytes;
  arrival_.size_bytes = std::min(sent_bytes_, buffer_.size);
  staged_ = std::make_unique_for_overwrite<std::byte[]>(sent_bytes_);
  return staged_.get();
}

void ReceiveRequest::complete_slowly(Status status) {
  const Buffer kept = buffer_.slice(0, arrival_.size_bytes);
  if (status.ok() && !unstaging_ && !kept.on_host() && kept.size != 0) {
    unstaging_ = true;  // the copy completes this request a second time
    kept.space->copy(kept, Buffer::host(staged_.get(), kept.size), Stream::kInternal, *this);
    return;
  }
  if (status.ok() && kept.on_host()) {
    copy_bytes(kept.data, staged_.get(), kept.size);
  }
  if (status.ok() && sent_bytes_ > buffer_.size) {
    status = error(Code::kTruncated, "the message from rank ", arrival_.source, " with tag ", arrival_.tag,
                   " has ", sent_bytes_, " bytes, but the buffer holds only ", buffer_.size);
  }
  unstaging_ = false;
  staged_.reset();
  Request::complete(name_the_peer(status, lane_->peers(), (*group_)[arrival_.source]));
}

}  // namespace weft
