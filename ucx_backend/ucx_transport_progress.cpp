#include <algorithm>
#include <array>
#include <chrono>

#include "ucx_backend/error_log.h"
#include "ucx_backend/ucx_transport.h"

namespace weft::ucx {
namespace {

// A failed link waits for the network to fall idle, but traffic from others must not hide a death for ever.
constexpr int kMaxPollsAfterFailure = 256;
// Closing is local and takes a few polls. The limit guards against a fault in UCX.
constexpr std::chrono::seconds kCloseLimit{2};

bool is_well_formed(Bytes bytes) {
  return bytes.size() >= sizeof(Frame) && bytes.size() >= sizeof(Frame) + read_as<Frame>(bytes).header_bytes;
}

bool is_offer(const Operation& operation) {
  return operation.kind == Operation::Kind::kOffer || operation.kind == Operation::Kind::kEmptyOffer;
}

bool waits_for_ucx(const Link& link) {
  const auto has_request = [](const Operation& operation) {
    return operation.kind != Operation::Kind::kEmptyOffer;
  };
  return !link.declined.empty() || link.operations.find(has_request) != nullptr;
}

}  // namespace

// ---- Callbacks

ucs_status_t UcxTransport::on_arrival(void* owner, const void* header, std::size_t header_bytes, void* data,
                                      std::size_t data_bytes, const ucp_am_recv_param_t* attributes) {
  const bool is_rendezvous = (attributes->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
  const Bytes bytes =
      (is_rendezvous ? Buffer::host(header, header_bytes) : Buffer::host(data, data_bytes)).bytes();
  if (!is_well_formed(bytes)) [[unlikely]] {
    return UCS_OK;
  }
  auto& transport = *static_cast<UcxTransport*>(owner);
  Parcel& parcel = transport.parcels_.take();
  parcel.bytes.assign(bytes.begin(), bytes.end());
  parcel.rendezvous = is_rendezvous ? data : nullptr;
  parcel.offered_bytes = is_rendezvous ? data_bytes : 0;
  transport.arrivals_.push_back(parcel);
  ++transport.arrival_count_;
  return is_rendezvous ? UCS_INPROGRESS : UCS_OK;
}

void UcxTransport::on_done(void* request, ucs_status_t status, void* operation) {
  auto& ended = *static_cast<Operation*>(operation);
  ended.link->transport.note_end(ended, status);
  ucp_request_free(request);
}

void UcxTransport::on_fetched(void* request, ucs_status_t status, std::size_t /*size_bytes*/,
                              void* operation) {
  on_done(request, status, operation);
}

void UcxTransport::on_link_error(void* link, ucp_ep_h /*endpoint*/, ucs_status_t status) {
  auto& failed = *static_cast<Link*>(link);
  failed.transport.note_failure(failed, status);
}

void UcxTransport::note_end(Operation& operation, ucs_status_t status) {
  operation.status = status;
  ended_.push_back(&operation);
  if (status != UCS_OK) {
    // Whatever the cause, the order of the link's messages now has a gap.
    note_failure(*operation.link, status);
  }
}

void UcxTransport::note_failure(Link& link, ucs_status_t status) {
  if (link.state == Link::State::kOpen) {
    link.state = Link::State::kFailed;
    link.failure = status;
    failed_.push_back(&link);
  }
}

// ---- Progress

bool UcxTransport::poll() {
  const bool network_was_busy = progress_worker();
  // Arrivals go first: they may say why an operation has failed.
  const bool delivered = deliver_arrivals();
  const bool retired = retire_ended();
  const bool wound_down = !failed_.empty() && wind_down_failed_links(!network_was_busy);
  return network_was_busy || delivered || retired || wound_down;
}

bool UcxTransport::prepare_to_sleep() {
  return arrivals_.empty() && ended_.empty() && failed_.empty() && ucp_worker_arm(worker_.get()) == UCS_OK;
}

bool UcxTransport::progress_worker() {
  const ErrorLog log(logged_);
  const bool busy = ucp_worker_progress(worker_.get()) != 0;
  if (!logged_.empty()) [[unlikely]] {
    if (failed_.empty()) {
      report(concat("UCX: ", logged_));
    } else if (failed_.back()->logged.empty()) {
      failed_.back()->logged = logged_;
    }
    logged_.clear();
  }
  return busy;
}

bool UcxTransport::deliver_arrivals() {
  // What handlers send to this process waits for the next poll.
  const std::size_t count = arrival_count_;
  for (std::size_t index = 0; index < count; ++index) {
    Parcel& parcel = *arrivals_.first();
    parcel.unlink();
    --arrival_count_;
    Link& link = link_to(client_.identify(parcel.frame().source));
    if (link.state == Link::State::kLost) [[unlikely]] {
      discard(parcel);
    } else {
      deliver_in_order(link, parcel);
    }
  }
  return count != 0;
}

void UcxTransport::deliver_in_order(Link& link, Parcel& parcel) {
  const auto is_next = [&](const Parcel& candidate) {
    return candidate.frame().sequence == link.next_to_deliver;
  };
  if (!is_next(parcel)) [[unlikely]] {
    link.early.push_back(parcel);
    return;
  }
  for (Parcel* next = &parcel; next != nullptr; next = link.early.find(is_next)) {
    next->unlink();
    ++link.next_to_deliver;
    deliver(link, *next);
  }
}

void UcxTransport::deliver(Link& link, Parcel& parcel) {
  const Frame frame = parcel.frame();
  switch (frame.kind) {
    case Frame::Kind::kMessage:
      client_.on_message(link.peer, {frame.handler, parcel.header(), parcel.payload()});
      break;
    case Frame::Kind::kOffer:
    case Frame::Kind::kEmptyOffer:
      deliver_offer(link, parcel);
      return;
    case Frame::Kind::kAccepted:
    case Frame::Kind::kDeclined:
      take_answer(link, parcel);
      break;
  }
  parcels_.give_back(parcel);
}

void UcxTransport::deliver_offer(Link& link, Parcel& parcel) {
  // A handler that accepts at once gives up the parcel, yet may go on reading the header.
  std::array<std::byte, kMaxHeaderBytes> header;
  const std::size_t header_bytes = std::min(parcel.header().size(), header.size());
  copy_bytes(header.data(), parcel.header().data(), header_bytes);
  link.offers.push_back(parcel);
  client_.on_offer(link.peer, parcel.frame().handler, {header.data(), header_bytes},
                   {parcel.offered_bytes, reinterpret_cast<std::uintptr_t>(&parcel)});
}

void UcxTransport::take_answer(Link& link, const Parcel& parcel) {
  const auto sequence = read_as<std::uint32_t>(parcel.header());
  Operation* offer = link.operations.find(
      [&](const Operation& operation) { return is_offer(operation) && operation.sequence == sequence; });
  if (offer == nullptr) {
    return;  // it has failed with the link
  }
  Status outcome;
  if (parcel.frame().kind == Frame::Kind::kDeclined) {
    outcome = error(Code::kPeerFinalized, "the target finalized without receiving it");
  }
  if (offer->kind == Operation::Kind::kEmptyOffer) {
    retire(*offer, std::move(outcome));
    return;
  }
  offer->unlink();
  link.declined.push_back(*offer);
  std::exchange(offer->completion, nullptr)->complete(std::move(outcome));
}

bool UcxTransport::retire_ended() {
  // A completion may start operations that end at once; those wait for the next poll.
  const auto count = static_cast<std::ptrdiff_t>(ended_.size());
  for (std::ptrdiff_t index = 0; index < count; ++index) {
    Operation& operation = *ended_.begin()[index];
    retire(operation, operation.status == UCS_OK ? Status() : loss_of(*operation.link));
  }
  ended_.erase(ended_.begin(), ended_.begin() + count);
  return count != 0;
}

void UcxTransport::retire(Operation& operation, Status outcome) {
  if (operation.kind == Operation::Kind::kMessage) {
    --operation.link->messages_in_flight;
  }
  Completion* completion = operation.completion;
  operations_.give_back(operation);
  if (completion != nullptr) {
    completion->complete(std::move(outcome));
  }
}

// ---- Endings

bool UcxTransport::wind_down_failed_links(bool network_is_idle) {
  bool changed = false;
  // By index, since the client may make another link fail.
  for (std::size_t index = 0; index < failed_.size(); ++index) {
    changed = wind_down(*failed_[index], network_is_idle) || changed;
  }
  std::erase_if(failed_, [](const Link* link) { return link->state == Link::State::kLost; });
  return changed;
}

bool UcxTransport::wind_down(Link& link, bool network_is_idle) {
  if (link.state == Link::State::kFailed) {
    // The first poll may have found the network idle before the link failed.
    ++link.polls_since_failure;
    if (link.polls_since_failure > (network_is_idle ? 1 : kMaxPollsAfterFailure)) {
      close_endpoint(link);
    }
    return true;
  }
  if (waits_for_ucx(link)) {
    return false;
  }
  link.state = Link::State::kLost;
  const Status loss = loss_of(link);
  while (!link.operations.empty()) {
    retire(*link.operations.first(), loss);
  }
  discard_parcels(link);
  client_.on_peer_lost(link.peer, loss.message());
  return true;
}

// Only for a link whose endpoint is closed: over an open one, UCP would tell the origin of a success.
void UcxTransport::discard(Parcel& parcel) {
  if (parcel.rendezvous != nullptr) {
    ucp_am_data_release(worker_.get(), parcel.rendezvous);
  }
  parcels_.give_back(parcel);
}

void UcxTransport::discard_parcels(Link& link) {
  for (const IntrusiveList<Parcel>* list : {&link.early, &link.offers}) {
    list->for_each([&](Parcel& parcel) { discard(parcel); });
  }
}

void UcxTransport::abandon_operations() {
  const auto is_busy = [](const std::unique_ptr<Link>& link) { return link && waits_for_ucx(*link); };
  const auto deadline = std::chrono::steady_clock::now() + kCloseLimit;
  while (std::any_of(links_.begin(), links_.end(), is_busy) && std::chrono::steady_clock::now() < deadline) {
    ucp_worker_progress(worker_.get());
    for (Operation* operation : ended_) {
      operations_.give_back(*operation);
    }
    ended_.clear();
  }
}

UcxTransport::~UcxTransport() {
  if (worker_.get() == nullptr) {
    return;
  }
  // Peers are leaving too, and nobody is left to act on an error.
  const ErrorLog log(logged_);
  for (const std::unique_ptr<Link>& link : links_) {
    if (link != nullptr && link->endpoint != nullptr) {
      close_endpoint(*link);
    }
  }
  abandon_operations();

  // An offer from a peer that we have no endpoint to close for must not be released. The worker frees it with
  // its pools, and only warns of that.
  const auto is_rendezvous = [](const Parcel& parcel) { return parcel.rendezvous != nullptr; };
  bool keeps_offers = arrivals_.find(is_rendezvous) != nullptr;
  for (const std::unique_ptr<Link>& link : links_) {
    if (link != nullptr && link->state == Link::State::kUnconnected) {
      keeps_offers = keeps_offers || !link->offers.empty() || !link->early.empty();
    } else if (link != nullptr) {
      discard_parcels(*link);
    }
  }
  const ErrorLog warnings(logged_, keeps_offers ? UCS_LOG_LEVEL_WARN : UCS_LOG_LEVEL_ERROR);
  worker_.close();
}

}  // namespace weft::ucx
