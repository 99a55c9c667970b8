#include "host/proxy/streams.h"

namespace weft::proxy {

Streams::Streams(Core& core, const RequestRing* ring, std::size_t credit_bytes)
    : core_(core), ring_(ring), credit_bytes_(credit_bytes), streams_(core.peers.size()) {}

// ---- Adding

Stream* Streams::prepare(int rank) {
  std::unique_ptr<Stream>& stream = streams_[static_cast<std::size_t>(rank)];
  if (stream == nullptr) {
    stream = std::make_unique<Stream>(core_, rank, credit_bytes_);
  }
  if (!std::exchange(stream->is_busy, true)) {
    busy_.push_back(stream.get());
  }
  if (stream->fences_seen == fence_count_) {
    return stream.get();
  }
  if (!finish_detour(*stream)) {
    return nullptr;
  }
  Outbox& outbox = stream->outbox;
  const std::uint64_t place = outbox.end();
  if (!outbox.has_reached(place) && outbox.add({.kind = Record::Kind::kFence}) == nullptr) {
    return nullptr;
  }
  stream->fences_seen = fence_count_;
  stream->fenced_place = place;
  return stream.get();
}

std::size_t Streams::put(Stream& stream, std::uint16_t window, std::uint64_t offset, Bytes data) {
  std::size_t added = 0;
  while (added < data.size()) {
    const std::uint32_t piece = stream.outbox.put_piece(data.size() - added);
    std::byte* operand = stream.outbox.add({Record::Kind::kPut, 0, window, piece, offset + added});
    if (operand == nullptr) {
      break;
    }
    copy_bytes(operand, data.data() + added, piece);
    added += piece;
  }
  return added;
}

std::size_t Streams::get(Stream& stream, std::uint16_t window, std::uint64_t offset,
                         const Destination& destination) {
  std::size_t added = 0;
  while (added < destination.size_bytes) {
    const std::uint32_t piece = stream.outbox.get_piece(destination.size_bytes - added);
    if (stream.outbox.add({Record::Kind::kGet, 0, window, piece, offset + added}) == nullptr) {
      break;
    }
    const bool is_last = added + piece == destination.size_bytes;
    stream.destinations.push({destination.address + added, piece, destination.is_on_gpu,
                              is_last ? destination.ticket : Destination::kNoTicket});
    added += piece;
  }
  return added;
}

bool Streams::signal(Stream& stream, std::uint8_t change, std::uint64_t index, std::uint64_t value) {
  if (!finish_detour(stream)) {
    return false;
  }
  std::byte* operand = stream.outbox.add({.kind = Record::Kind::kSignal, .detail = change, .offset = index});
  if (operand == nullptr) {
    return false;
  }
  std::memcpy(operand, &value, sizeof(value));
  return true;
}

bool Streams::finish_detour(Stream& stream) {
  if (stream.detour != nullptr && stream.detour->try_to_finish(stream.outbox)) {
    stream.detour = nullptr;
  }
  return stream.detour == nullptr;
}

bool Streams::finish_detours() {
  bool all_finished = true;
  for (Stream* stream : busy_) {
    all_finished &= finish_detour(*stream);
  }
  return all_finished;
}

// ---- Results

void Streams::on_reply(int source, std::uint64_t place, Bytes results) {
  Stream* stream = streams_[static_cast<std::size_t>(source)].get();
  if (stream == nullptr || place < stream->reported_place || place > stream->outbox.end()) {
    core_.fail(
        error(Code::kSystem, "rank ", source, " acknowledged what rank ", core_.rank, " has not sent"));
    return;
  }
  stream->reported_place = place;
  const std::size_t delivered = stream->held_results.empty() ? deliver(*stream, results) : 0;
  stream->held_results.push_all(results.subspan(delivered));
  if (stream->held_results.empty()) {
    stream->outbox.acknowledge(place);
  }
}

// Gives the number of bytes that found room.
std::size_t Streams::deliver(Stream& stream, Bytes results) {
  std::size_t delivered = 0;
  while (delivered < results.size()) {
    if (stream.destinations.empty()) {
      core_.fail(error(Code::kSystem, "rank ", stream.outbox.target(), " sent results that rank ", core_.rank,
                       " has not asked for"));
      break;
    }
    Destination& destination = stream.destinations.front();
    std::size_t piece = std::min(destination.size_bytes, results.size() - delivered);
    if (destination.is_on_gpu) {
      piece = core_.orders->write(destination.address, results.subspan(delivered, piece), 0);
      if (piece == 0) {
        break;
      }
      results_order_end_ = core_.orders->added();
    } else {
      copy_bytes(destination.address, &results[delivered], piece);
    }
    delivered += piece;
    destination.address += piece;
    destination.size_bytes -= piece;
    if (destination.size_bytes != 0) {
      continue;
    }
    if (destination.ticket != Destination::kNoTicket && destination.is_on_gpu) {
      late_answers_.push({results_order_end_, destination.ticket});
    } else if (destination.ticket != Destination::kNoTicket) {
      ring_->answer(destination.ticket);
    }
    stream.destinations.pop();
  }
  return delivered;
}

bool Streams::give_late_answers() {
  bool happened = false;
  for (; !late_answers_.empty() && has_retired(late_answers_.front().order_end); late_answers_.pop()) {
    ring_->answer(late_answers_.front().ticket);
    happened = true;
  }
  return happened;
}

// ---- Progress

bool Streams::advance(Stream& stream) {
  bool happened = stream.outbox.has_unsent() && stream.outbox.send();
  if (!stream.held_results.empty()) {
    const std::size_t delivered = deliver(stream, stream.held_results.all());
    stream.held_results.pop(delivered);
    happened |= delivered != 0;
    if (stream.held_results.empty()) {
      stream.outbox.acknowledge(stream.reported_place);
    }
  }
  stream.is_busy = stream.detour != nullptr || !stream.outbox.has_reached(stream.outbox.end());
  return happened;
}

bool Streams::advance() {
  bool happened = false;
  for (Stream* stream : busy_) {
    happened |= advance(*stream);
  }
  std::erase_if(busy_, [](const Stream* stream) { return !stream->is_busy; });
  happened |= give_late_answers();
  while (advance_quiets()) {
    happened = true;
  }
  return happened;
}

std::uint64_t Streams::start_quiet() {
  quiets_wanted_ = quiets_begun_ + 1;
  return quiets_wanted_;
}

// True if one has finished.
bool Streams::advance_quiets() {
  if (quiets_finished_ == quiets_wanted_) {
    return false;
  }
  if (quiets_begun_ == quiets_finished_) {
    ++quiets_begun_;
    goal_order_end_.reset();
    for (const Stream* stream : busy_) {
      goals_.push_back({&stream->outbox, stream->outbox.end()});
    }
  }
  while (!goals_.empty() && goals_.back().outbox->has_reached(goals_.back().place)) {
    goals_.pop_back();
  }
  if (goals_.empty() && !goal_order_end_) {
    goal_order_end_ = results_order_end_;
  }
  if (!goal_order_end_ || !has_retired(*goal_order_end_)) {
    return false;
  }
  ++quiets_finished_;
  return true;
}

}  // namespace weft::proxy
