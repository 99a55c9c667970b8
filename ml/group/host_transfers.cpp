#include "ml/group/host_transfers.h"

#include <algorithm>

#include "host/rma/waiting.h"

namespace weft::ml {

static_assert(Transfer::kFromAnyRank == kAnySource);

struct HostTransfers::Flight final : Pending {
  Flight(HostTransfers& its_owner, const Transfer& its_transfer, OnDone callback)
      : owner(its_owner), transfer(its_transfer), on_done(std::move(callback)) {}

  void attend(Timeout timeout) override { owner.attend(*this, timeout); }
  Request& request() { return transfer.is_send ? static_cast<Request&>(send) : receive; }

  HostTransfers& owner;
  Transfer transfer;
  OnDone on_done;
  SendRequest send;
  ReceiveRequest receive;
  std::list<std::shared_ptr<Flight>>::iterator place;
  bool has_thread = false;
};

HostTransfers::HostTransfers(coll::Team& team, Watchdog& watchdog, Helpers& helpers)
    : team_(team), messenger_(team.resources().messenger), watchdog_(watchdog), helpers_(helpers) {
  messenger_.lane().tasks().push_back(*this);
}

Result<std::shared_ptr<Pending>> HostTransfers::start(const Transfer& transfer, OnDone on_done) {
  const auto flight = std::make_shared<Flight>(*this, transfer, std::move(on_done));
  std::function<void()> callback;
  {
    const LaneGuard guard(messenger_.lane());
    if (!watchdog_.failure().ok()) {
      return watchdog_.failure().within(describe(transfer));
    }
    flight->place = flights_.insert(flights_.end(), flight);
    const Buffer data = Buffer::host(transfer.data);
    if (transfer.is_send) {
      messenger_.send(team_.channel(), transfer.rank, transfer.tag, data, flight->send);
    } else {
      messenger_.receive(team_.channel(), transfer.rank, transfer.tag, data, flight->receive);
    }
    callback = flight->request().done() ? land(*flight) : nullptr;
  }
  if (callback) {
    callback();
  }
  return std::shared_ptr<Pending>(flight);
}

void HostTransfers::attend(Flight& flight, Timeout timeout) {
  std::function<void()> callback;
  {
    const LaneGuard guard(messenger_.lane());
    if (std::exchange(flight.has_thread, true)) {
      return;
    }
    const std::string what = describe(flight.transfer);
    const Watchdog::Limit limit(watchdog_, what, timeout);
    std::ignore = messenger_.lane().wait(flight.request());
    callback = land(flight);
  }
  callback();
}

bool HostTransfers::advance() {
  bool happened = false;
  for (auto next = flights_.begin(); next != flights_.end();) {
    Flight& flight = **next++;
    if (flight.has_thread) {
      continue;
    }
    Request& request = flight.request();
    if (!request.done() && messenger_.lane().saw_departure()) {
      if (Status obstacle = request.obstacle(); !obstacle.ok()) {
        request.abandon(std::move(obstacle));
      }
    }
    if (request.done()) {
      helpers_.post(land(flight));
      happened = true;
    }
  }
  return happened;
}

std::function<void()> HostTransfers::land(Flight& flight) {
  Status outcome = flight.request().status();
  if (outcome.ok() && !flight.transfer.is_send) {
    outcome = flight.receive.cancelled() ? error(Code::kMisuse, "the group has been destroyed")
                                         : flight.receive.check_filled();
  }
  if (!outcome.ok()) {
    outcome = (watchdog_.failure().ok() ? outcome : watchdog_.failure()).within(describe(flight.transfer));
  }
  std::function<void()> callback = [on_done = std::exchange(flight.on_done, nullptr), outcome,
                                    sender = flight.receive.arrival().source] { on_done(outcome, sender); };
  flight.has_thread = true;
  flights_.erase(flight.place);
  return callback;
}

std::string HostTransfers::describe(const Transfer& transfer) const {
  const std::string other = transfer.rank == kAnySource
                                ? "any rank"
                                : messenger_.lane().peers().name((*team_.group())[transfer.rank]);
  return concat(transfer.is_send ? "send to " : "recv from ", other, " with tag ", transfer.tag);
}

bool HostTransfers::has_sends() const {
  return std::ranges::any_of(flights_,
                             [](const std::shared_ptr<Flight>& flight) { return flight->transfer.is_send; });
}

void HostTransfers::close() {
  for (const std::shared_ptr<Flight>& flight : flights_) {
    if (!flight->transfer.is_send && !flight->receive.done()) {
      Messenger::cancel(flight->receive);
    }
  }
  // Or two ranks could each wait for the other to receive.
  messenger_.close();
  const Watchdog::Limit limit(watchdog_, "the wait for the group's last sends", watchdog_.timeout());
  const auto is_done = [](const std::shared_ptr<Flight>& flight) { return flight->request().done(); };
  rma::await(messenger_.lane(), "the last sends", [&] { return std::ranges::all_of(flights_, is_done); });
}

}  // namespace weft::ml
