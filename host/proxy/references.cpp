#include "host/proxy/references.h"

#include <algorithm>
#include <bit>

#include "host/rma/window.h"

namespace weft::proxy {

// ---- Transfers

void References::Transfer::complete(Status status) {
  Completion::complete(std::move(status));
  const std::unique_ptr<Transfer> orphan = std::move(self);
}

// Only a team that has failed leaves any. Waiting for them could need another rank.
References::~References() {
  for (std::uint64_t number = retired_; number != started_; ++number) {
    if (Transfer& left = transfer(number); !left.done()) {
      left.self = std::move(transfers_[number % kMostTransfers]);
    }
  }
}

void References::add_window(std::uint32_t number, const Member::Region& region) {
  regions_.resize(std::max<std::size_t>(regions_.size(), number + 1));
  regions_[number] = region;
}

rma::Window* References::window(std::uint32_t number) const {
  const std::shared_ptr<rma::Window*> watched =
      number < regions_.size() ? regions_[number].window.lock() : nullptr;
  return watched != nullptr ? *watched : nullptr;
}

References::Outcome References::start(Stream& stream, const KernelRequest& request) {
  rma::Window* const through = window(request.object);
  if (through == nullptr || request.first < regions_[request.object].least_reference_bytes ||
      !through->has_network_to(request.rank)) {
    return Outcome::kNoWay;
  }
  if (started_ - retired_ == kMostTransfers || !finishing_.empty() ||
      !stream.outbox.has_reached(stream.fenced_place)) {
    return Outcome::kNotYet;
  }
  // What the driver does not know also counts as the host's, and must not reach the CPU.
  const Buffer local = core_.gpu->classify(std::bit_cast<std::byte*>(request.second), request.first);
  if (local.on_host() || !through->has_network_to(request.rank, local)) {
    return Outcome::kNoWay;
  }

  std::unique_ptr<Transfer>& next = transfers_[started_ % kMostTransfers];
  if (next == nullptr) {
    next = std::make_unique<Transfer>();
  }
  next->rearm();
  next->request = request;
  const auto move = request.kind == abi::Kind::kPutFrom ? &rma::Window::put_bytes : &rma::Window::get_bytes;
  if (const Status begun = (through->*move)(local, request.rank, request.offset, *next); !begun.ok()) {
    fail(request, begun);
    return Outcome::kNotYet;
  }
  route_of(stream).add(request, started_++);
  return Outcome::kStarted;
}

// The gets that have ended share one flush.
bool References::retire() {
  std::uint64_t end = retired_;
  bool has_gets = false;
  for (; end != started_ && transfer(end).done(); ++end) {
    const Transfer& ended = transfer(end);
    if (!ended.status().ok()) {
      fail(ended.request, ended.status());
      return true;
    }
    has_gets |= ended.request.kind == abi::Kind::kGetTo;
  }
  if (has_gets && !core_.flush_network_writes()) {
    return true;
  }
  const bool happened = end != retired_;
  for (; retired_ != end; ++retired_) {
    if (const KernelRequest& request = transfer(retired_).request; request.holds) {
      ring_.answer(request.ticket);
    }
  }
  return happened;
}

bool References::advance_unfinished() {
  bool happened = retire();
  // From the back, since one that finishes leaves the list.
  for (std::size_t index = finishing_.size(); index-- != 0;) {
    happened |= Streams::finish_detour(finishing_[index]->stream());
  }
  return happened;
}

void References::fail(const KernelRequest& request, const Status& cause) {
  const bool puts = request.kind == abi::Kind::kPutFrom;
  core_.fail(cause.within(concat("a kernel of rank ", core_.rank, puts ? " put " : " got ", request.first,
                                 puts ? " bytes to rank " : " bytes from rank ", request.rank)));
}

// ---- Routes

References::Route& References::route_of(Stream& stream) {
  std::unique_ptr<Route>& route = routes_[static_cast<std::size_t>(stream.outbox.target())];
  if (route == nullptr) {
    route = std::make_unique<Route>(*this, stream);
  }
  return *route;
}

void References::Route::add(const KernelRequest& request, std::uint64_t number) {
  stream_.detour = this;
  end_ = number + 1;
  const bool is_known = std::ranges::find(written_, request.object, &Written::window) != written_.end();
  if (request.kind == abi::Kind::kPutFrom && !is_known) {
    written_.push_back({request.object});
  }
}

void References::Route::start_flushes() {
  for (Written& written : written_) {
    if (rma::Window* through = owner_.window(written.window)) {
      written.flush_ticket = through->start_flush(stream_.outbox.target());
    }
  }
}

// A flush fails only with its target, which then acknowledges no record either. A window that has gone has
// failed the team.
bool References::Route::has_flushed(const Written& written) const {
  const rma::Window* through = owner_.window(written.window);
  return through == nullptr || through->has_flushed(stream_.outbox.target(), written.flush_ticket);
}

bool References::Route::try_to_finish(Outbox& outbox) {
  if (!std::exchange(is_finishing_, true)) {
    owner_.finishing_.push_back(this);
    start_flushes();
  }
  if (owner_.retired_ < end_ ||
      !std::ranges::all_of(written_, [&](const Written& written) { return has_flushed(written); })) {
    return false;
  }
  if (!written_.empty() && outbox.add({.kind = Record::Kind::kNetworkWrote}) == nullptr) {
    return false;
  }
  written_.clear();
  is_finishing_ = false;
  std::erase(owner_.finishing_, this);
  return true;
}

}  // namespace weft::proxy
