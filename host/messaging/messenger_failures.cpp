#include "host/messaging/departures.h"
#include "host/messaging/messenger.h"

namespace weft {

void Messenger::revoke(ContextId context, const Status& cause) {
  if (!revocations_.emplace(context, cause).second) {
    return;
  }
  posted_.for_each([&](PostedQueue::Entry& entry) {
    if (entry.envelope.context == context) {
      static_cast<ReceiveRequest&>(entry).abandon(cause);
    }
  });

  // One that a probe has claimed can still be received.
  kept_.for_each_queued([&](KeptMessage& message) {
    if (message.envelope.context != context || message.kind_ == KeptMessage::Kind::kAbsorbing) {
      return;
    }
    if (message.kind_ == KeptMessage::Kind::kOffer) {
      refuse_as_revoked(message.source_, context, message.offer_);
    }
    release(message);
  });

  const auto withdraw = [&](const HeldSend& send) {
    const bool is_withdrawn =
        send.envelope.context == context && send.request != nullptr && send.staging == nullptr;
    if (is_withdrawn) {
      send.request->complete(cause);
    }
    return is_withdrawn;
  };
  for (auto next = held_.begin(); next != held_.end();) {
    auto& [peer, sends] = *next++;
    sends.remove_if(withdraw);
    resume_held(peer);
  }
}

// The cause goes first, or the sender would take the refusal for a finalization.
void Messenger::refuse_as_revoked(Peer source, ContextId context, const Offer& offer) {
  lane_.post(source, {kRevocationHandler, bytes_of(context), bytes_of_text(revocations_[context].message())});
  lane_.decline(source, offer);
}

Status Messenger::revocation_of(ContextId context) const {
  const auto found = revocations_.find(context);
  return found != revocations_.end() ? found->second : Status();
}

void Messenger::excuse(ContextId context, std::vector<Peer> dead) {
  if (dead.empty()) {
    excused_.erase(context);
  } else {
    excused_[context] = std::move(dead);
  }
}

std::span<const Peer> Messenger::excused_in(ContextId context) const {
  const auto found = excused_.find(context);
  return found != excused_.end() ? found->second : std::span<const Peer>();
}

Status Messenger::obstacle_to(const Group& group, const Envelope& wanted) const {
  WEFT_TRY(revocation_of(wanted.context));
  return source_obstacle(lane_, group, wanted.source, excused_in(wanted.context));
}

}  // namespace weft
