#include "host/rma/service.h"

#include <algorithm>

#include "host/rma/core.h"
#include "host/rma/responder.h"
#include "host/rma/waiting.h"

namespace weft::rma {

Service::Service(Messenger& messenger, shm::Neighbourhood* neighbourhood)
    : messenger_(messenger), neighbourhood_(neighbourhood), responder_(std::make_unique<Responder>(*this)) {
  for (HandlerId id = kLayoutHandler; id < kEndOfHandlers; ++id) {
    lane().set_handler(id, *this);
  }
}

Service::~Service() = default;

std::optional<Buffer> Service::local_memory(WindowId id) const {
  Core* core = find_open(id);
  if (core == nullptr) {
    return std::nullopt;
  }
  return core->own().buffer();
}

std::shared_ptr<void> Service::pin(WindowId id) const {
  return find(id)->pin();
}

void Service::close() {
  is_finalizing_ = true;
  for (const auto& entry : cores_) {
    entry.second->close();
  }
  await(lane(), "the last one-sided operations", [&] {
    return std::all_of(cores_.begin(), cores_.end(),
                       [](const auto& entry) { return entry.second->is_gone(); });
  });
}

std::uint64_t Service::layouts_received() const {
  return responder_->layouts_received();
}

Outbox& Service::outbox(Peer peer) {
  const std::size_t slot = index_of(peer);
  if (slot >= outboxes_.size()) {
    outboxes_.resize(slot + 1);
  }
  if (outboxes_[slot] == nullptr) {
    outboxes_[slot] = std::make_unique<Outbox>(lane(), peer);
  }
  return *outboxes_[slot];
}

void Service::grant_locks() {
  responder_->grant_locks();
}

// The goodbye of a process that is finalizing says it better.
void Service::report_gone(Peer watcher, WindowId id, int rank) {
  if (!is_finalizing_) {
    const Command gone{.kind = Command::Kind::kGone, .sender = rank, .window = id};
    lane().post(watcher, {kCommandHandler, bytes_of(gone)});
  }
}

Core& Service::adopt(std::unique_ptr<Core> core) {
  const WindowId id = core->id();
  return *(cores_[id] = std::move(core));
}

void Service::retire(Core& core) {
  const WindowId id = core.id();
  core.close();
  // Inside progress, a caller further up may still be using it.
  if (core.is_quiet() && !lane().in_progress()) {
    cores_.erase(id);
    return;
  }
  retired_.push_back(id);
  stay_in(lane().tasks());
}

bool Service::advance() {
  const std::size_t freed =
      std::erase_if(retired_, [&](WindowId id) { return find(id)->is_quiet() && cores_.erase(id) != 0; });
  if (retired_.empty()) {
    unlink();
  }
  return freed != 0;
}

Core* Service::find(WindowId id) const {
  const auto found = cores_.find(id);
  return found == cores_.end() ? nullptr : found->second.get();
}

Core* Service::find_open(WindowId id) const {
  Core* core = find(id);
  return core == nullptr || core->is_closed() ? nullptr : core;
}

void Service::on_message(Peer source, const Message& message) {
  switch (message.handler) {
    case kLayoutHandler:
      return responder_->on_layout(source, read_as<LayoutHeader>(message.header), message.payload);
    case kAccessHandler:
      return responder_->on_access(source,
                                   message.header.size() == sizeof(ShortAccessHeader)
                                       ? read_as<ShortAccessHeader>(message.header).in_full()
                                       : read_as<AccessHeader>(message.header),
                                   message.payload, nullptr);
    case kCommandHandler:
      return responder_->on_command(source, read_as<Command>(message.header));
    default:
      return outbox(source).on_answer(read_as<AnswerHeader>(message.header), message.payload);
  }
}

// The lane does not say which handler an offer is for, but the sizes of their headers differ.
void Service::on_offer(Peer source, Bytes header, const Offer& offer) {
  if (header.size() == sizeof(AccessHeader)) {
    responder_->on_access(source, read_as<AccessHeader>(header), {}, &offer);
  } else {
    outbox(source).on_offered_answer(read_as<AnswerHeader>(header), offer);
  }
}

void Service::on_peer_lost(Peer peer) {
  for (const auto& entry : cores_) {
    entry.second->on_peer_lost(peer);
  }
  responder_->on_peer_lost(peer);
  if (index_of(peer) < outboxes_.size() && outboxes_[index_of(peer)] != nullptr) {
    outboxes_[index_of(peer)]->on_peer_lost();
  }
}

}  // namespace weft::rma
