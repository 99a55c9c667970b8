#include "tests/ucx_backend/party.h"

#include <stdexcept>
#include <thread>

#include "runtime/ucx_module.h"

namespace weft::test {
namespace {

void require(const Status& status) {
  if (!status.ok()) {
    throw std::runtime_error(std::string(status.message()));
  }
}

void require_aligned(Bytes bytes) {
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % 8 != 0) {
    throw std::runtime_error("the transport delivered bytes that are not aligned");
  }
}

}  // namespace

Party::Party(std::uint32_t number, const Settings& settings, const std::string& system_root) : slot_{number} {
  auto opened =
      runtime::open_ucx_transport(*this, ProcessId{number}, ucx::Reach::kThisMachine, settings, system_root);
  require(opened.status());
  transport_ = std::move(*opened);
  address_ = transport_->address();
}

void Party::connect(Peer peer, const std::string& address) {
  require(transport_->connect(peer, ProcessId{index_of(peer)}, address));
}

bool Party::try_send(Peer peer, std::string_view header, std::string_view payload) {
  return transport_->try_send(peer, {0, bytes_of_text(header), bytes_of_text(payload)});
}

void Party::poll() {
  if (transport_ != nullptr && !transport_->poll()) {
    std::this_thread::yield();
  }
}

void Party::on_message(Peer source, const Message& message) {
  require_aligned(message.header);
  require_aligned(message.payload);
  ++message_count;
  if (recording) {
    events.push_back({Event::Kind::kMessage, source, std::string(text_of(message.header)),
                      std::string(text_of(message.payload))});
  }
}

void Party::on_offer(Peer source, HandlerId /*handler*/, Bytes header, const Offer& offer) {
  require_aligned(header);
  events.push_back({Event::Kind::kOffer, source, std::string(text_of(header)), "", offer});
}

void Party::on_redirected(Peer target, std::uint64_t token, const View& payload, Completion& sent) {
  events.push_back({.kind = Event::Kind::kRedirection,
                    .peer = target,
                    .token = token,
                    .returned = payload,
                    .sent = &sent});
}

void Party::on_peer_lost(Peer peer, std::string_view detail) {
  events.push_back({Event::Kind::kLoss, peer, "", std::string(detail)});
}

void poll_until(std::initializer_list<Party*> parties, const std::function<bool()>& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(15);
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("what the test waits for has not happened");
    }
    for (Party* party : parties) {
      party->poll();
    }
  }
}

Pair::Pair(const Settings& settings) : origin(0, settings), target(1, settings) {
  origin.connect(target);
  target.connect(origin);
}

void Pair::finish(const Completion& completion) {
  poll_until([&] { return completion.done(); });
  require(completion.status());
}

void Pair::settle() {
  poll_until([&] { return origin.try_send(target.slot(), "hello"); });
  poll_until([&] { return target.try_send(origin.slot(), "hello"); });
  poll_until([&] { return origin->flush() && target->flush(); });
}

Offer Pair::offer(const View& payload, Completion& sent) {
  const std::size_t before = target.events.size();
  poll_until([&] { return origin->try_offer(target.slot(), 0, {}, payload, sent); });
  poll_until([&] { return target.events.size() > before; });
  return target.events.back().offer;
}

}  // namespace weft::test
