#include "host/am/rendezvous.h"

#include "host/layout/flat_layout.h"

namespace weft::am {

void refuse(Lane& lane, Peer source, Bytes frame, const Offer* offer, const Status& cause) {
  struct {
    Header header;
    Refusal refusal;
  } const notice{
      read_as<Header>(frame),
      {offer != nullptr ? trailer_of(frame).shipment : 0, static_cast<std::uint64_t>(cause.code())}};
  const std::string_view text = cause.message().substr(0, kMinPayloadLimitBytes);
  lane.post(source, {kRefusal, bytes_of(notice), bytes_of_text(text)});
  if (offer != nullptr) {
    lane.decline(source, *offer);
  }
}

class Rendezvous::Transfer final : public Completion {
 public:
  Transfer(Rendezvous& owner, std::uint64_t its_serial, Peer its_source, Bytes its_frame,
           const Offer& its_offer)
      : serial(its_serial),
        source(its_source),
        frame(read_as<Header>(its_frame), trailer_of(its_frame), {}),
        offer(its_offer),
        owner_(owner) {}

  void complete(Status status) override { owner_.finish(*this, std::move(status)); }

  std::uint64_t serial;
  Peer source;
  Frame frame;
  Offer offer;
  bool is_accepted = false;
  bool holds_credit = false;
  LayoutPtr layout;
  Completion* landed = nullptr;
  Callback then;

 private:
  Rendezvous& owner_;
};

Rendezvous::Rendezvous(Core& core) : core_(core) {}

Rendezvous::~Rendezvous() = default;

void Rendezvous::open(std::uint64_t serial, Peer source, Bytes frame, const Offer& offer) {
  transfers_.emplace(serial, std::make_unique<Transfer>(*this, serial, source, frame, offer));
}

bool Rendezvous::take_credit(std::uint64_t serial) {
  const auto found = transfers_.find(serial);
  if (found == transfers_.end() || !found->second->is_accepted) {
    return false;
  }
  found->second->holds_credit = true;
  return true;
}

Result<Rendezvous::Transfer*> Rendezvous::find_undecided(std::uint64_t serial) {
  const auto found = transfers_.find(serial);
  if (found == transfers_.end() || found->second->is_accepted) {
    return error(Code::kMisuse, "the payload has already been accepted or refused");
  }
  return found->second.get();
}

Status Rendezvous::accept(std::uint64_t serial, View destination, JointRequest* landed, Callback then) {
  Result<Transfer*> found = find_undecided(serial);
  WEFT_TRY(found.status());
  Transfer& transfer = **found;
  if (destination.size < transfer.offer.size_bytes) {
    return error(Code::kTruncated, "a payload of ", transfer.offer.size_bytes, " bytes from ",
                 core_.lane.peers().name(transfer.source), " does not fit a destination of ",
                 destination.size, " bytes");
  }
  destination.size = transfer.offer.size_bytes;
  transfer.is_accepted = true;
  transfer.layout = retain_layout(destination);
  transfer.landed = landed != nullptr ? &landed->add() : nullptr;
  transfer.then = std::move(then);
  // A copy, since the transfer may end before this call does.
  core_.lane.accept(transfer.source, Offer(transfer.offer), destination, transfer);
  return {};
}

Status Rendezvous::refuse(std::uint64_t serial, const Status& cause) {
  Result<Transfer*> found = find_undecided(serial);
  WEFT_TRY(found.status());
  const Transfer& transfer = **found;
  am::refuse(core_.lane, transfer.source, transfer.frame.bytes(), &transfer.offer, cause);
  transfers_.erase(serial);
  return {};
}

void Rendezvous::refuse_all(const Status& cause) {
  for (auto place = transfers_.begin(); place != transfers_.end();) {
    std::ignore = refuse((place++)->first, cause);  // it leaves those that are on their way
  }
}

void Rendezvous::drop(std::uint64_t serial) {
  if (core_.in_handler() && core_.delivery.serial == serial) {
    dropped_ = serial;
  } else {
    std::ignore = refuse(serial, neglect());  // finalizing may have refused it already
  }
}

bool Rendezvous::refuse_dropped(const Status& cause) {
  return dropped_ != 0 && refuse(std::exchange(dropped_, 0), cause.ok() ? neglect() : cause).ok();
}

Status Rendezvous::neglect() const {
  return error(Code::kRefused, core_.own_name(), " refused it: its weft::Incoming was destroyed undecided");
}

void Rendezvous::finish(Transfer& transfer, Status outcome) {
  const Header header = transfer.frame.header();
  if (!outcome.ok()) {
    outcome = outcome.within(
        concat(core_.handlers.describe(header), " from ", core_.lane.peers().name(transfer.source)));
  }
  if (transfer.holds_credit) {
    ++core_.credits.account(transfer.source, header.level()).owed;
    core_.credits.pay_if_due(transfer.source, header.level());
  }
  if (transfer.landed != nullptr) {
    transfer.landed->complete(outcome);
  }
  if (transfer.then) {
    core_.errands.add(std::move(transfer.then), std::move(outcome), level_after(header.level()));
  } else if (transfer.landed == nullptr && !outcome.ok()) {
    core_.failures.add(std::move(outcome));
  }
  transfers_.erase(std::uint64_t{transfer.serial});
}

}  // namespace weft::am
