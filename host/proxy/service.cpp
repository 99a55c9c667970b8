#include "host/proxy/member.h"
#include "host/proxy/pacer.h"
#include "host/proxy/team_member.h"

namespace weft::proxy {
namespace {

using namespace std::chrono_literals;

constexpr auto kHealthCheckInterval = 100us;

// How far a stream may run ahead: enough to keep a network busy, and little where the queues are small.
std::size_t credit_bytes_for(const Settings& settings) {
  return std::clamp(static_cast<std::size_t>(settings.gpu_proxy_queue_bytes) / 4, 4 * kKiB, 16 * kMiB);
}

// A batch that nobody would acknowledge must not leave its origin waiting.
void answer_for_no_member(Lane& lane, Peer source, const Header& header) {
  if (header.type != Header::Type::kBatch) {
    return;
  }
  const Header answer{header.context, static_cast<std::uint64_t>(Code::kMisuse), header.target, header.source,
                      Header::Type::kFailure};
  const std::string text = concat("rank ", header.target, " is no longer in the kernels' team");
  lane.post(source, {kProxyHandler, bytes_of(answer), bytes_of_text(text)});
}

// Takes the messages that come after the service has ended.
class Deaf final : public Handler {
 public:
  void on_message(Peer /*source*/, const Message& /*message*/) override {}
  void on_offer(Peer /*source*/, Bytes /*header*/, const Offer& /*offer*/) override {}
};

class LaneService final : public Service, private Handler, private Task {
 public:
  LaneService(Lane& lane, am::Service& active_messages, const Settings& settings)
      : lane_(lane),
        active_messages_(active_messages),
        credit_bytes_(credit_bytes_for(settings)),
        pacer_(lane, settings) {
    lane_.set_handler(kProxyHandler, *this);
  }
  LaneService(const LaneService&) = delete;
  LaneService& operator=(const LaneService&) = delete;
  ~LaneService() override {
    static Deaf deaf;
    lane_.set_handler(kProxyHandler, deaf);
  }

  Result<std::unique_ptr<Member>> join(Member::Options options) override {
    if (find(options.context, options.rank) != nullptr) {
      return error(Code::kMisuse, "rank ", options.rank, " has already joined this team of kernels");
    }
    lane_.need_service_thread();
    if (!lane_.has_service_thread()) {
      return error(Code::kUnsupported,
                   "kernels need the service thread, which serves them while the program waits for ",
                   "its GPU, but WEFT_SERVICE_THREAD is off or the thread could not start");
    }
    auto member = std::make_unique<TeamMember>(lane_, active_messages_, std::move(options), credit_bytes_,
                                               [this] { pace(Pacer::Clock::now(), false); });
    members_.push_back(*member);
    stay_in(lane_.tasks());
    pace(Pacer::Clock::now(), false);
    return std::unique_ptr<Member>(std::move(member));
  }

 private:
  TeamMember* find(ContextId context, int rank) const {
    return members_.find([&](const TeamMember& member) { return member.is_named(context, rank); });
  }

  void on_message(Peer source, const Message& message) override {
    if (message.header.size() != sizeof(Header)) {
      return;
    }
    const auto header = read_as<Header>(message.header);
    if (TeamMember* member = find(header.context, header.target)) {
      member->on_message(source, header, message.payload);
      has_received_ = true;
    } else {
      answer_for_no_member(lane_, source, header);
    }
  }

  void on_offer(Peer source, Bytes /*header*/, const Offer& offer) override { lane_.decline(source, offer); }
  void on_peer_lost(Peer /*peer*/) override { next_health_check_ = {}; }

  bool advance() override {
    bool happened = std::exchange(has_received_, false);
    members_.for_each([&](TeamMember& member) { happened |= member.advance(); });
    const Pacer::Clock::time_point now = Pacer::Clock::now();
    if (now >= next_health_check_) {
      next_health_check_ = now + kHealthCheckInterval;
      members_.for_each([&](TeamMember& member) { happened |= member.check_health(); });
    }
    pace(now, happened);
    if (members_.empty()) {
      unlink();
    }
    return happened;
  }

  void pace(Pacer::Clock::time_point now, bool found_work) {
    pacer_.pace(now, found_work,
                members_.find([](const TeamMember& member) { return member.must_be_polled(); }) != nullptr);
  }

  Lane& lane_;
  am::Service& active_messages_;
  std::size_t credit_bytes_;
  Pacer pacer_;
  IntrusiveList<TeamMember> members_;
  bool has_received_ = false;
  Pacer::Clock::time_point next_health_check_{};
};

}  // namespace

std::unique_ptr<Service> Service::create(Lane& lane, am::Service& active_messages, const Settings& settings) {
  return std::make_unique<LaneService>(lane, active_messages, settings);
}

}  // namespace weft::proxy
