#include "host/proxy/team_member.h"

#include <tuple>

#include "host/proxy/reports.h"

namespace weft::proxy {
namespace {

using namespace std::chrono_literals;

// How long a kernel may wait for its own host or its own blocks once all other ranks have left.
constexpr std::chrono::nanoseconds kPatience = 5s;

// A put of the host's copies at most this much aside.
constexpr std::size_t kHostPieceBytes = 256 * kKiB;

// It has no obstacle: whatever could be one fails the team.
class Waiting final : public Awaited {
 public:
  explicit Waiting(std::string_view what) : what_(what) {}

  std::string describe() const override { return std::string(what_); }

 private:
  std::string_view what_;
};

std::optional<RequestRing> ring_of(const Gpu* gpu) {
  return gpu != nullptr ? std::optional(RequestRing(gpu->memory())) : std::nullopt;
}

}  // namespace

TeamMember::TeamMember(Lane& lane, am::Service& active_messages, Options options, std::size_t credit_bytes,
                       std::function<void()> on_end)
    : core_(lane, std::move(options)),
      ring_(ring_of(core_.gpu)),
      streams_(core_, ring_ ? &*ring_ : nullptr, credit_bytes),
      host_(streams_),
      target_(core_),
      on_end_(std::move(on_end)),
      has_other_left_(core_.peers.size()) {
  if (ring_) {
    kernels_.emplace(core_, *ring_, streams_, active_messages);
  }
}

TeamMember::~TeamMember() {
  if (!has_left_) {
    fail(error(Code::kMisuse, "rank ", core_.rank,
               " has dropped its end of the kernels' team without freeing it"));
  }
  unlink();
  on_end_();
}

// ---- Progress

void TeamMember::on_message(Peer source, const Header& header, Bytes payload) {
  const bool is_from_member =
      header.source >= 0 && header.source < core_.size() && core_.peer(header.source) == source;
  if (!is_from_member || core_.has_failed() || is_over()) [[unlikely]] {
    return;
  }
  switch (header.type) {
    case Header::Type::kBatch:
      target_.on_batch(header.source, payload);
      break;
    case Header::Type::kReply:
      streams_.on_reply(header.source, header.value, payload);
      break;
    case Header::Type::kLeaving:
      on_leaving(header.source);
      break;
    case Header::Type::kFailure:
      fail({static_cast<Code>(header.value), std::string(text_of(payload))});
      break;
  }
  if (core_.orders) {
    core_.orders->publish();
  }
}

bool TeamMember::advance() {
  core_.forget_refusals();
  if (core_.has_failed() || is_over()) {
    return false;
  }
  if (take_report()) {
    return true;
  }
  bool happened = kernels_ && kernels_->take_requests();
  happened |= kernels_ && kernels_->advance_references();
  happened |= host_.advance();
  happened |= target_.advance();
  happened |= streams_.advance();
  if (kernels_) {
    core_.orders->publish();
    happened |= kernels_->answer_quiets();
    happened |= ring_->free_cells();
  }
  return happened || core_.has_failed();
}

bool TeamMember::must_be_polled() const {
  return !core_.has_failed() && !is_over() && (core_.gpu != nullptr || core_.was_refused_room());
}

Status TeamMember::check_may_wait(std::string_view call) const {
  return core_.lane.in_progress() ? error(Code::kMisuse, call, " waits, which a handler must not") : Status();
}

Status TeamMember::wait_until(std::string_view what, FunctionRef<bool()> done) {
  Waiting awaited(what);
  WEFT_TRY(core_.lane.wait_until(awaited, [&] { return core_.has_failed() || is_over() || done(); }));
  return failure();
}

// ---- Windows and handlers

void TeamMember::add_window(std::uint32_t number, const Region& region) {
  target_.add_window(number, region);
  if (kernels_) {
    kernels_->add_window(number, region);
  }
}

void TeamMember::remove_window(std::uint32_t number) {
  target_.remove_window(number);
  if (!core_.orders) {
    return;
  }
  core_.orders->publish();
  const std::uint64_t order_end = core_.orders->added();
  const auto is_unused = [&] { return core_.orders->executed() >= order_end || !core_.gpu->failure().ok(); };
  Waiting awaited("the GPU's last accesses to a window");
  std::ignore = core_.lane.wait_until(awaited, is_unused);
}

Result<std::uint32_t> TeamMember::add_handler(am::HandlerKey handler, am::Kind kind) {
  if (!kernels_) {
    return error(Code::kUnsupported, "rank ", core_.rank,
                 " has no kernels: it joined the team with no CUDA context");
  }
  return kernels_->add_handler(handler, kind);
}

// ---- The host's calls

// Outside progress it returns when they are on their way.
Status TeamMember::pass_on_calls() {
  if (core_.lane.in_progress()) {
    return failure();
  }
  const std::uint64_t count = host_.call_count();
  WEFT_TRY(wait_until("room for a put or a signal to a kernel", [&] { return host_.has_passed_on(count); }));
  streams_.advance();
  return {};
}

Status TeamMember::put(int rank, std::uint32_t window, std::size_t offset_bytes, Bytes source) {
  WEFT_TRY(failure());
  for (std::size_t done = 0; done < source.size(); done += kHostPieceBytes) {
    const Bytes piece = source.subspan(done, std::min(kHostPieceBytes, source.size() - done));
    host_.put(rank, static_cast<std::uint16_t>(window), offset_bytes + done, piece);
    WEFT_TRY(pass_on_calls());
  }
  return {};
}

Status TeamMember::publish_puts(int rank) {
  WEFT_TRY(failure());
  host_.publish_puts(rank);
  return pass_on_calls();
}

Status TeamMember::notify(int rank, abi::Change change, std::uint32_t signal, std::uint64_t value) {
  WEFT_TRY(failure());
  if (change == abi::Change::kNone) {
    return {};
  }
  host_.publish_puts(rank);
  host_.notify(rank, change, signal, value);
  return pass_on_calls();
}

Status TeamMember::quiet() {
  WEFT_TRY(check_may_wait("a quiet"));
  const std::uint64_t call_count = host_.call_count();
  const std::uint64_t ticket_end = ring_ ? ring_->end_of_written() : 0;
  WEFT_TRY(wait_until("room for the calls of kernels", [&] {
    return host_.has_passed_on(call_count) && (!ring_ || ring_->next_ticket() >= ticket_end) &&
           streams_.finish_detours();
  }));
  const std::uint64_t number = streams_.start_quiet();
  return wait_until("the completion of the calls of kernels", [&] { return streams_.has_finished(number); });
}

// ---- Failures

bool TeamMember::has_report() const {
  return core_.gpu != nullptr && load_acquire(core_.gpu->memory().board->report.ready) != 0;
}

bool TeamMember::take_report() {
  if (core_.has_failed() || !has_report()) {
    return false;
  }
  is_report_the_cause_ = true;
  core_.fail(failure_of_report(core_.gpu->memory().board->report, core_.rank, {}));
  return true;
}

Status TeamMember::failure() {
  take_report();
  if (!is_report_the_cause_ && core_.has_failed() && has_report()) {
    return failure_of_report(core_.gpu->memory().board->report, core_.rank, core_.cause());
  }
  return core_.cause();
}

void TeamMember::fail(const Status& cause) {
  take_report();
  core_.fail(cause);
}

// A rank that has left serves this one after its goodbye too, until this one has left.
Status TeamMember::departure_of(int rank) const {
  const PeerTable& peers = core_.lane.peers();
  if (core_.peer(rank) == PeerTable::self()) {
    return {};  // a process hears its own goodbye too
  }
  if (!has_other_left_[static_cast<std::size_t>(rank)]) {
    return peers.departure(core_.peer(rank));
  }
  return has_left_ ? Status() : peers[core_.peer(rank)].loss;
}

bool TeamMember::check_health() {
  if (core_.has_failed() || is_over()) {
    return false;
  }
  if (const Status fault = core_.gpu != nullptr ? core_.gpu->failure() : Status(); !fault.ok()) {
    fail(fault.within(concat("the GPU of rank ", core_.rank)));
  }
  for (int rank = 0; rank < core_.size() && core_.lane.saw_departure(); ++rank) {
    if (const Status departure = departure_of(rank); !departure.ok()) {
      fail(departure);
    }
  }
  return core_.has_failed();
}

// ---- The end

void TeamMember::on_leaving(int rank) {
  if (rank == core_.rank || has_other_left_[static_cast<std::size_t>(rank)]) {
    return;
  }
  has_other_left_[static_cast<std::size_t>(rank)] = true;
  ++others_left_;
  if (core_.gpu == nullptr) {
    return;
  }
  store_release(core_.gpu->memory().has_left[static_cast<std::size_t>(rank)], 1);
  if (others_left_ == core_.size() - 1) {
    store_release(core_.gpu->memory().board->patience_ns, kPatience.count());
  }
}

void TeamMember::start_leaving() {
  if (!has_left_ && quiet().ok() && !std::exchange(has_left_, true)) {
    core_.tell_all_others(Header::Type::kLeaving);
  }
}

Status TeamMember::leave() {
  WEFT_TRY(check_may_wait("leaving a team"));
  start_leaving();
  return wait_until("the other ranks of a kernels' team to leave it", [&] { return is_over(); });
}

}  // namespace weft::proxy
