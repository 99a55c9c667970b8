#include "host/rma/backlog.h"

#include <algorithm>

#include "host/memory/copy.h"
#include "host/rma/atomics.h"
#include "host/rma/core.h"

namespace weft::rma {

void DeferredPart::open(const AccessHeader& header, const Site& site, Bytes payload, const Offer* offer) {
  header_ = header;
  site_ = site;
  site_.core->begin_serving(visit_);
  layout_ = retain_layout(site.target);
  offer_ = offer != nullptr ? std::optional(*offer) : std::nullopt;
  host_operand_.assign(payload.begin(), payload.end());
  operand_ = Buffer::host(host_operand_);
  has_answered_ = false;
  start(Step::kQueued).complete({});
}

void DeferredPart::close() {
  layout_.reset();
  visit_.unlink();
}

Completion& DeferredPart::start(Step step) {
  step_ = step;
  work_.rearm();
  return work_;
}

bool DeferredPart::advance() {
  const Step before = step_;
  while (!has_ended() && work_.done()) {
    if (!work_.status().ok() || step_ == Step::kAnswering) {
      end();
    } else if (step_ == Step::kActing) {
      answer();
    } else if (step_ == Step::kReceiving) {
      update();
    } else if (!begin()) {
      break;
    }
  }
  return step_ != before;
}

// False if it has to wait for room.
bool DeferredPart::begin() {
  if (site_.region->is_closed()) {
    if (offer_) {
      lane_.decline(source_, *offer_);
    }
    start(Step::kActing).complete(closed_by_target());
  } else if (header_.effect.action == Action::kPut) {
    begin_put();
  } else if (header_.effect.action == Action::kGet) {
    begin_get();
  } else {
    return begin_update();
  }
  return true;
}

void DeferredPart::begin_put() {
  if (offer_) {
    lane_.accept(source_, *offer_, site_.target, start(Step::kActing));
  } else {
    start_copy({site_.target, header_.position}, {operand_}, header_.length, start(Step::kActing));
  }
}

void DeferredPart::begin_get() {
  if (header_.by_offer) {
    result_ = site_.target;
    start(Step::kActing).complete({});
  } else {
    result_ = room_for_result();
    start_copy({result_}, {site_.target, header_.position}, header_.length, start(Step::kActing));
  }
}

bool DeferredPart::begin_update() {
  if (takes_scratch()) {
    scratch_ = site_.domain->take_scratch();
    if (scratch_ == nullptr) {
      return false;
    }
  }
  result_ = header_.effect.has_result() ? room_for_result() : Buffer();
  if (!offer_) {
    update();
    return true;
  }
  if (scratch_ != nullptr) {
    operand_ = {scratch_, offer_->size_bytes, site_.target.space};
  } else {
    host_operand_.resize(offer_->size_bytes);
    operand_ = Buffer::host(host_operand_);
  }
  lane_.accept(source_, *offer_, operand_, start(Step::kReceiving));
  return true;
}

Buffer DeferredPart::room_for_result() {
  if (scratch_ != nullptr) {
    return {scratch_ + kMostUpdateBytes, header_.length, site_.target.space};
  }
  host_result_.resize(header_.length);
  return Buffer::host(host_result_);
}

void DeferredPart::update() {
  Completion& updated = start(Step::kActing);
  if (site_.region->is_closed()) {
    updated.complete(closed_by_target());  // while its operand was on the way
  } else if (site_.domain != nullptr) {
    site_.domain->update(
        {header_.effect, {site_.target, header_.position}, header_.length, operand_, result_.buffer()},
        updated);
  } else {
    apply_atomically(*site_.region->control, header_.effect, site_.target,
                     {header_.position, header_.length, operand_.data, result_.origin});
    updated.complete({});
  }
}

void DeferredPart::answer() {
  const AnswerHeader answer{header_.ticket, Code::kOk, header_.position};
  has_answered_ = header_.effect.has_result();
  if (has_answered_ && header_.by_offer) {
    lane_.offer(source_, kAnswerHandler, bytes_of(answer), result_, start(Step::kAnswering));
    return;
  }
  if (has_answered_) {
    lane_.post(source_, {kAnswerHandler, bytes_of(answer), result_.buffer().bytes()});
  }
  end();
}

void DeferredPart::end() {
  step_ = Step::kEnded;
  if (scratch_ != nullptr) {
    site_.domain->give_back(std::exchange(scratch_, nullptr));
  }
}

Backlog::Entry& Backlog::add_entry() {
  if (spare_.empty()) {
    return entries_.emplace_back(lane_, source_);
  }
  entries_.splice(entries_.end(), spare_, spare_.begin());
  return entries_.back();
}

void Backlog::add(const AccessHeader& header, const Site& site, Bytes payload, const Offer* offer) {
  add_entry().part.open(header, site, payload, offer);
}

void Backlog::add(const Command& command) {
  add_entry().command = command;
}

// Whether its origin called order() between an earlier part and this one.
bool Backlog::must_wait(Position position) const {
  const AccessHeader& later = position->part.header();
  return std::any_of(entries_.begin(), position, [&](const Entry& entry) {
    const AccessHeader& earlier = entry.part.header();
    return !entry.command && earlier.window == later.window && earlier.orderings != later.orderings;
  });
}

bool Backlog::advance_parts() {
  bool happened = false;
  std::size_t scratches = 0;
  auto entry = entries_.begin();
  for (std::size_t count = 0; count < kMostUnderWay && entry != entries_.end(); ++count, ++entry) {
    scratches += !entry->part.has_ended() && entry->part.takes_scratch() ? 1 : 0;
    if (entry->part.is_queued() && (scratches > kMostScratches || must_wait(entry))) {
      break;
    }
    happened |= entry->part.advance();
    if (entry->part.holds_up_others()) {
      break;
    }
  }
  return happened;
}

bool Backlog::advance(Client& client) {
  bool happened = advance_parts();
  while (!entries_.empty() && entries_.front().part.has_ended()) {
    Entry& entry = entries_.front();
    if (entry.command) {
      client.on_reached(source_, *std::exchange(entry.command, std::nullopt));
    } else {
      client.on_ended(source_, entry.part);
      entry.part.close();
    }
    if (spare_.size() < kMostUnderWay) {
      spare_.splice(spare_.begin(), entries_, entries_.begin());
    } else {
      entries_.pop_front();
    }
    happened = true;
  }
  return happened;
}

}  // namespace weft::rma
