#include "host/am/preparations.h"

#include <algorithm>
#include <new>

namespace weft::am {

Status Preparations::check_none_here() const {
  for (const Preparation& preparation : open_) {
    if (preparation.thread == std::this_thread::get_id() &&
        preparation.is_of_progress == core_.lane.in_progress()) {
      return error(Code::kMisuse, "a message of up to ", preparation.buffer.size(), " bytes to rank ",
                   preparation.route.target, " is already prepared; commit or drop it first");
    }
  }
  return {};
}

Status Preparations::none_prepared() {
  return error(Code::kMisuse, "no message is prepared: it never was, it has been committed or moved away, ",
               "or the handler that prepared it has returned");
}

Result<Grant> Preparations::prepare(const Route& route, const Wish& wish) {
  if (wish.least_bytes > wish.most_bytes) {
    return error(Code::kInvalidArgument, "the least size, ", wish.least_bytes, " bytes, is above the most, ",
                 wish.most_bytes);
  }
  WEFT_TRY(sender_.check_size(route.peer, wish.kind, wish.least_bytes));
  WEFT_TRY(sender_.check_presence(route));
  Preparation preparation{++count_, std::this_thread::get_id(), core_.lane.in_progress(), route, wish};

  Status status;
  if (!wish.immediate && !preparation.is_of_progress) {
    status = sender_.wait_to_send(route.peer, [&] { return try_acquire(preparation); });
  } else if (!try_acquire(preparation) && wish.immediate) {
    release(preparation);
    return Grant{};
  }
  if (status.ok() && !preparation.reservation) {
    status = allocate(preparation);
  }
  if (!status.ok()) {
    release(preparation);
    return status;
  }
  const Grant grant{preparation.serial, preparation.buffer};
  open_.push_back(std::move(preparation));
  return grant;
}

// Takes what is still missing. True once it has all.
bool Preparations::try_acquire(Preparation& preparation) {
  const Route& route = preparation.route;
  if (!route.is_reply && !preparation.has_credit) {
    if (!sender_.has_credit(route)) {
      return false;
    }
    ++core_.credits.account(route.peer, route.level).spent;
    preparation.has_credit = true;
  }
  if (preparation.reservation || !wants_reservation(preparation)) {
    return true;
  }
  const Wish& wish = preparation.wish;
  preparation.reservation =
      core_.lane.try_reserve(route.peer, arguments_offset(wish.kind) + wish.argument_bytes, wish.least_bytes,
                             size_to_grant(preparation));
  if (preparation.reservation) {
    preparation.buffer = preparation.reservation->payload;
  }
  return preparation.reservation.has_value();
}

bool Preparations::wants_reservation(const Preparation& preparation) {
  return preparation.wish.own == nullptr &&
         preparation.wish.least_bytes <= core_.lane.max_payload_bytes(preparation.route.peer);
}

std::size_t Preparations::size_to_grant(const Preparation& preparation) {
  const Wish& wish = preparation.wish;
  if (wish.kind == Kind::kLong && wish.own != nullptr) {
    return wish.most_bytes;
  }
  return std::clamp(core_.lane.max_payload_bytes(preparation.route.peer), wish.least_bytes, wish.most_bytes);
}

Status Preparations::allocate(Preparation& preparation) {
  const std::size_t size_bytes = size_to_grant(preparation);
  std::byte* data = preparation.wish.own;
  if (data == nullptr) {
    data = new (std::nothrow) std::byte[size_bytes];
    if (data == nullptr) {
      return error(Code::kOutOfResources, "there is no memory for a buffer of ", size_bytes, " bytes");
    }
    preparation.storage.reset(data);
  }
  preparation.buffer = {data, size_bytes};
  return {};
}

void Preparations::release(Preparation& preparation) {
  if (preparation.reservation) {
    core_.lane.cancel(std::move(*preparation.reservation));
  }
  if (preparation.has_credit) {
    Credits::refund(core_.credits.account(preparation.route.peer, preparation.route.level), 1);
  }
}

Preparations::Iterator Preparations::find(std::uint64_t serial) {
  return std::find_if(open_.begin(), open_.end(),
                      [&](const Preparation& preparation) { return preparation.serial == serial; });
}

Preparations::Preparation Preparations::take(Iterator place) {
  Preparation preparation = std::move(*place);
  open_.erase(place);
  return preparation;
}

Result<Route> Preparations::route_of(std::uint64_t serial) {
  const auto place = find(serial);
  if (place == open_.end()) {
    return none_prepared();
  }
  return place->route;
}

Status Preparations::commit(std::uint64_t serial, std::size_t size_bytes, Bytes arguments, const Place& place,
                            JointRequest* sent) {
  WEFT_TRY(route_of(serial).status());
  const auto found = find(serial);
  if (size_bytes > found->buffer.size()) {
    return error(Code::kInvalidArgument, size_bytes, " bytes are more than the ", found->buffer.size(),
                 " that were prepared");
  }
  if (!found->route.is_reply && core_.in_handler()) {
    return error(Code::kMisuse, "a handler must not send a request; defer it");
  }

  Preparation preparation = take(found);
  const Route& route = preparation.route;
  if (Status departure = sender_.check_presence(route); !departure.ok()) {
    release(preparation);
    return departure;
  }
  Call call{.handler = preparation.wish.handler,
            .kind = preparation.wish.kind,
            .arguments = arguments,
            .payload = Buffer{preparation.buffer.data(), size_bytes,
                              size_bytes != 0 ? preparation.wish.own_space : nullptr},
            .place = place,
            .sent = preparation.wish.own != nullptr ? sent : nullptr};
  core_.delivery.replied |= route.is_reply;
  if (preparation.reservation) {
    sender_.commit(route, call, std::move(*preparation.reservation));
    return {};
  }
  const bool may_launch = route.is_reply || preparation.has_credit;
  return (may_launch ? sender_.launch(route, call) : sender_.request(route, call)).status();
}

void Preparations::drop(std::uint64_t serial) {
  if (const auto place = find(serial); place != open_.end()) {
    Preparation preparation = take(place);
    release(preparation);
  }
}

void Preparations::drop_those_of_progress() {
  const auto place = std::find_if(open_.begin(), open_.end(),
                                  [](const Preparation& preparation) { return preparation.is_of_progress; });
  if (place != open_.end()) {
    drop(place->serial);
  }
}

void Preparations::drop_all() {
  while (!empty()) {
    drop(open_.back().serial);
  }
}

}  // namespace weft::am
