#include "host/join/server.h"

#include <algorithm>

#include "host/base/join.h"
#include "host/base/record.h"
#include "host/base/system.h"
#include "host/peers/peer.h"
#include "host/sockets/socket.h"

namespace weft::joining {
namespace {

using namespace std::chrono_literals;

// Callers that have not proved that they hold the key. The oldest makes way for a new one.
constexpr std::ptrdiff_t kMostStrangers = 128;
constexpr std::chrono::seconds kSilenceLimit = 60s;
constexpr auto kPauseWithoutDescriptors = 200ms;

}  // namespace

Status Server::run() {
  deadline_ = time_now() + options_.time_limit;
  while ((failure_.ok() || is_running_) && !std::ranges::all_of(seats_, &Seat::has_ended)) {
    const bool admits = time_now() >= next_admission_;
    std::vector<pollfd> events{{admits ? listener_.get() : -1, POLLIN}};
    for (const Caller& caller : callers_) {
      events.push_back(caller.socket.to_poll());
    }
    poll(events.data(), events.size(),
         milliseconds_until(std::min(deadline_, admits ? kNever : next_admission_)));

    std::size_t index = 0;
    for (Caller& caller : callers_) {
      if (events[++index].revents != 0) {
        serve(caller);
      }
    }
    if (events.front().revents != 0) {
      admit();
    }
    callers_.remove_if([](const Caller& caller) { return caller.is_dismissed; });
    if (failure_.ok() && time_now() >= deadline_) {
      failure_ = name_the_missing();
    }
  }
  send_to_all(Kind::kFailure, failure_.message());
  return failure_;
}

void Server::admit() {
  Descriptor socket = accept_from(listener_);
  if (!socket) {
    if (errno != EAGAIN && errno != ECONNABORTED) {
      next_admission_ = time_now() + kPauseWithoutDescriptors;
    }
    return;
  }
  const auto is_stranger = [](const Caller& caller) { return !caller.is_admitted && !caller.is_dismissed; };
  if (std::ranges::count_if(callers_, is_stranger) >= kMostStrangers) {
    std::ranges::find_if(callers_, is_stranger)->is_dismissed = true;
  }
  limit_silence(socket, kSilenceLimit);
  callers_.push_back({FramedSocket(std::move(socket), kMostStrangerBytes)});
}

void Server::serve(Caller& caller) {
  caller.socket.exchange();
  while (!caller.is_dismissed) {
    const std::optional<SocketFrame> frame = caller.socket.next();
    if (!frame) {
      break;
    }
    on_frame(caller, *frame);
  }
  if (!caller.is_dismissed && caller.socket.has_ended()) {
    see_off(caller, false);
  }
}

void Server::on_hello(Caller& caller, const SocketFrame& frame) {
  Result<std::string> challenge =
      answer_hello(static_cast<Kind>(frame.kind) == Kind::kHello ? frame.body : "");
  if (challenge.ok()) {
    caller.socket.send(Kind::kChallenge, *challenge);
    caller.seal.emplace(key_, frame.body, *challenge, Seal::End::kServer);
  } else if (challenge.status().code() == Code::kMismatch) {
    refuse(caller, challenge.status().message());
  } else {
    caller.is_dismissed = true;
  }
}

void Server::on_frame(Caller& caller, const SocketFrame& frame) {
  if (!caller.seal) {
    on_hello(caller, frame);
  } else if (std::optional<std::string> body = caller.seal->open(frame)) {
    on_signed_frame(caller, static_cast<Kind>(frame.kind), std::move(*body));
  } else if (caller.is_admitted) {
    see_off(caller, false);
  } else {
    refuse(caller, "the client and the server have different keys");
  }
}

void Server::on_signed_frame(Caller& caller, Kind kind, std::string body) {
  if (kind == Kind::kProof && !std::exchange(caller.is_admitted, true)) {
    caller.socket.set_limit(kMostBodyBytes);
    caller.seal->send(caller.socket, Kind::kAdmission,
                      RecordWriter().put(static_cast<std::uint32_t>(options_.time_limit.count())).bytes());
  } else if (kind == Kind::kEnrolment && !caller.client) {
    enrol(caller, Enrolment::decode(body));
  } else if (kind == Kind::kValues && caller.client && has_welcomed_) {
    seats_[*caller.client].values = std::move(body);
    relay_if_all_have_sent();
  } else {
    see_off(caller, kind == Kind::kDone);
  }
}

// The clients that have come go on waiting.
void Server::refuse(Caller& caller, std::string_view cause) const {
  options_.log(concat("refused a caller: ", cause));
  caller.socket.send(Kind::kRefusal, cause);
  caller.is_dismissed = true;
}

void Server::enrol(Caller& caller, std::optional<Enrolment> enrolment) {
  if (!enrolment) {
    refuse(caller, "its enrolment is damaged");
    return;
  }
  const int client = enrolment->client;
  if (client < 0 || client >= options_.client_count) {
    refuse(caller, concat("it says that it is client ", client, ", but the clients are 0 to ",
                          options_.client_count - 1));
    return;
  }
  if (seats_[client].enrolment) {
    refuse(caller, concat("another job is client ", client, " already; give each its own number"));
    return;
  }
  options_.log(concat("client ", client, " has come, with ", enrolment->machines.size(),
                      enrolment->machines.size() == 1 ? " rank" : " ranks"));
  caller.client = client;
  seats_[client] = {&caller, std::move(enrolment)};
  welcome_if_all_have_come();
}

void Server::welcome_if_all_have_come() {
  Welcome welcome{random_bits()};
  std::size_t ranks = 0;
  for (const Seat& seat : seats_) {
    if (!seat.enrolment) {
      return;
    }
    welcome.terms =
        welcome.machines.empty() ? seat.enrolment->terms : welcome.terms.agreed_with(seat.enrolment->terms);
    welcome.machines.push_back(seat.enrolment->machines);
    ranks += seat.enrolment->machines.size();
  }
  if (std::cmp_greater(ranks, kMaxJobSize)) {
    failure_ = error(Code::kInvalidArgument, "the clients have ", ranks, " ranks, but a job has at most ",
                     kMaxJobSize);
    return;
  }
  options_.log(concat("the job has ", ranks, " ranks, and ", welcome.terms.describe()));
  has_welcomed_ = true;
  deadline_ = time_now() + options_.time_limit;
  send_to_all(Kind::kWelcome, welcome.encode());
}

void Server::relay_if_all_have_sent() {
  if (!std::ranges::all_of(seats_, [](const Seat& seat) { return seat.values.has_value(); })) {
    return;
  }
  std::string all;
  for (Seat& seat : seats_) {
    all += *std::exchange(seat.values, std::nullopt);
  }
  if (all.size() > kMostBodyBytes - Key::kSignatureBytes) {
    failure_ = error(Code::kOutOfResources, "the ranks' addresses take ", all.size(),
                     " bytes, but the limit is ", kMostBodyBytes);
    return;
  }
  is_running_ = true;
  deadline_ = kNever;
  send_to_all(Kind::kValues, all);
}

void Server::see_off(Caller& caller, bool has_finalized) {
  caller.is_dismissed = true;
  if (!caller.client) {
    return;
  }
  seats_[*caller.client].caller = nullptr;
  seats_[*caller.client].has_ended = true;
  if (!(has_finalized && is_running_) && failure_.ok()) {
    failure_ = error(Code::kPeerDied, "client ", *caller.client,
                     is_running_ ? " has ended without finalizing" : " has gone before the job began");
  }
}

Status Server::name_the_missing() const {
  std::vector<std::string> missing;
  for (int client = 0; client < options_.client_count; ++client) {
    if (has_welcomed_ ? !seats_[client].values : !seats_[client].enrolment) {
      missing.push_back(concat(client));
    }
  }
  return error(Code::kTimedOut, missing.size() == 1 ? "client " : "clients ", join(missing, ", "),
               has_welcomed_ ? " did not start" : " did not come", " within ", options_.time_limit.count(),
               " s");
}

void Server::send_to_all(Kind kind, std::string_view body) {
  for (const Seat& seat : seats_) {
    if (seat.caller != nullptr) {
      seat.caller->seal->send(seat.caller->socket, kind, body);
    }
  }
}

}  // namespace weft::joining
