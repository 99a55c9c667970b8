#include "host/watch/watch.h"

#include <algorithm>
#include <cstdio>

#include "host/rma/waiting.h"
#include "host/watch/last_words.h"

namespace weft::watch {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToSettle = 1s;
constexpr auto kTimeForPartedPeers = 1s;
constexpr auto kSuspicionInterval = 1s;
// A small job must not get a lifeline from each rank of a large one.
constexpr std::size_t kMostLifelinesPerRank = 4;

// The program's thread may hold the lock of any stream for ever.
void flush_output_if_free() {
  if (ftrylockfile(stdout) == 0) {
    std::fflush(stdout);
    funlockfile(stdout);
  }
}

// Waits for the last messages to be delivered, until the deadline. Then it writes off the connected peers
// that `is_dispensable`, so that no later flush waits for them.
void flush_until(Lane& lane, Time deadline, std::string_view parting,
                 FunctionRef<bool(Peer)> is_dispensable) {
  rma::await(lane, "delivery of the last messages",
             [&] { return lane.is_flushed() || time_now() >= deadline; });
  for (std::size_t slot = 0; slot < lane.peers().size(); ++slot) {
    if (const auto peer = static_cast<Peer>(slot); lane.is_connected(peer) && is_dispensable(peer)) {
      lane.write_off(peer, error(Code::kPeerFinalized, lane.peers().name(peer), " has ", parting));
    }
  }
}

}  // namespace

// ---- Start-up

Status Watch::start(bool on_one_machine, std::function<Result<std::unique_ptr<Transport>>(bool)> open_far) {
  is_confined_ = on_one_machine && has_pretend_nodes(settings_);
  open_far_ = std::move(open_far);
  const auto end = [this](const std::string& last_words, int exit_code) {
    flush_output_if_free();
    end_job(&bootstrap_, sentinel_.get(),
            {.text = last_words, .exit_code = exit_code, .is_common = exit_code != kExitTimedOut});
  };
  const Card& card = lane_.card();
  Result<std::unique_ptr<Sentinel>> started =
      Sentinel::start({.self = {card.process, card.node},
                       .locale = card.locale,
                       .launch = launch_of(bootstrap_),
                       .job_size = bootstrap_.size(),
                       .silence_limit = std::chrono::seconds(settings_.silence_s),
                       .end_job = end});
  WEFT_TRY(started.status());
  sentinel_ = std::move(*started);
  lane_.set_bell(sentinel_->bell());
  lane_.tickers().push_back(*this);
  lane_.set_watch_address(sentinel_->address().text());
  lane_.peers()[PeerTable::self()].watch_address = card.watch_address;
  return lane_.has_far() ? listen_on_network() : Status();
}

Status Watch::listen_on_network() {
  if (sentinel_->address().network.has_port()) {
    return {};
  }
  Result<SocketAddress> where = is_confined_ && settings_.interface.empty()
                                    ? SocketAddress::loopback()
                                    : choose_own_address("WEFT_INTERFACE", settings_.interface);
  WEFT_TRY(where.status());
  WEFT_TRY(sentinel_->listen_on_network(*where));
  lane_.set_watch_address(sentinel_->address().text());
  return {};
}

Status Watch::reach_other_nodes() {
  if (!lane_.has_far()) {
    Result<std::unique_ptr<Transport>> far = open_far_(is_confined_);
    WEFT_TRY(far.status());
    lane_.add_far(std::move(*far));
  }
  return listen_on_network();
}

// These are the ranks whose cards the start-up's barrier needs anyway.
void Watch::tie_own_job(const Channel& job) {
  job_ = job;
  greetings_due_ = deadline_after(std::chrono::seconds(settings_.silence_s));
  for (int distance = 1; distance < job.size(); distance *= 2) {
    tie((*job.group)[(job.rank + distance) % job.size()], Sentinel::Standing::kTrusted);
  }
}

void Watch::tie(Peer peer, Sentinel::Standing standing) {
  if (!lane_.look_up(peer).ok()) {
    return;  // connecting will fail for the same reason
  }
  const PeerInfo& info = lane_.peers()[peer];
  if (const std::optional<Address> address = Address::parse(info.watch_address)) {
    sentinel_->tie({info.process, info.node}, *address, standing);
  }
}

void Watch::settle() {
  const Time deadline = time_now() + kTimeToSettle;
  rma::await(lane_, "the lifelines", [&] { return sentinel_->is_settled() || time_now() >= deadline; });
}

// ---- Other jobs

Watch::Holds Watch::tie_other_jobs(const Group& group) {
  std::map<JobId, std::vector<Peer>> by_job;
  for (const Peer member : group.members()) {
    by_job[job_of(lane_.peers()[member].process)].push_back(member);
  }
  const std::vector<Peer> own = std::move(by_job.extract(job_of(lane_.card().process)).mapped());
  const auto place = static_cast<std::size_t>(std::ranges::find(own, PeerTable::self()) - own.begin());

  std::erase_if(holds_, [](const auto& entry) { return entry.second.expired(); });
  Holds made;
  for (const auto& [job, members] : by_job) {
    parted_.erase(job);
    made.push_back(holds_[job].lock());
    if (made.back() != nullptr) {
      continue;
    }
    const auto untie = [sentinel = sentinel_, job = job](void* /*unused*/) { sentinel->untie(job); };
    holds_[job] = made.back() = std::shared_ptr<void>(this, untie);
    if (place < kMostLifelinesPerRank * members.size()) {
      tie(members[place % members.size()], Sentinel::Standing::kTrusted);
    }
  }
  settle();
  return made;
}

Watch::Holds Watch::hold(const Group& group) const {
  if (holds_.empty()) {
    return {};
  }
  Holds holds;
  for (const Peer member : group.members()) {
    const auto found = holds_.find(job_of(lane_.peers()[member].process));
    if (std::shared_ptr<void> held = found != holds_.end() ? found->second.lock() : nullptr;
        held != nullptr && std::ranges::count(holds, held) == 0) {
      holds.push_back(std::move(held));
    }
  }
  return holds;
}

void Watch::part_from(const Group& group) {
  for (const Peer member : group.members()) {
    const auto found = holds_.find(job_of(lane_.peers()[member].process));
    if (found != holds_.end() && found->second.expired()) {
      parted_.insert(found->first);
    }
  }
}

// ---- News

void Watch::tick() {
  if (sentinel_->answer_bell()) {
    for (const Notice& notice : sentinel_->take_news()) {
      take_in(notice);
    }
    mend_ring();
    if (sentinel_->wants_report()) {
      sentinel_->give_report(make_report());
    }
  }
  judge_the_unreachable();
  suspect_connected_nodes();
  keep_time_limit();
}

void Watch::take_in(const Notice& notice) {
  PeerTable& peers = lane_.peers();
  const std::optional<Peer> peer = peers.find(ProcessId{notice.subject});
  if (notice.kind == Notice::Kind::kUnreachable && ring_distance_ > 1 && peer == next_in_ring()) {
    is_ring_broken_ = true;
  } else if (notice.kind == Notice::Kind::kDied && peer && *peer != PeerTable::self()) {
    lane_.write_off(*peer, error(Code::kPeerDied, peers.name(*peer), " has died"));
  } else if (notice.kind == Notice::Kind::kUnreachable && peer &&
             same_job(ProcessId{notice.subject}, lane_.card().process)) {
    unreachable_[*peer] = notice.text;
  } else if (notice.kind == Notice::Kind::kRevoked) {
    on_revoked(notice.subject, error(Code::kRevoked, peers.name(lane_.identify(notice.origin)),
                                     " has revoked the communicator"));
  } else if (notice.kind == Notice::Kind::kSilent && NodeKey{notice.subject} != lane_.card().node) {
    next_suspicion_ = time_now();
    for (std::size_t slot = 0; slot < peers.size(); ++slot) {
      if (const auto each = static_cast<Peer>(slot); peers[each].node == NodeKey{notice.subject}) {
        lane_.write_off(each, error(Code::kPeerDied, peers.name(each),
                                    " is lost: its node, or the link to it, has been silent for ",
                                    settings_.silence_s, " s (WEFT_SILENCE_S)"));
      }
    }
  }
}

Peer Watch::next_in_ring() const {
  return (*job_.group)[(job_.rank + ring_distance_) % job_.size()];
}

// Deaths may take all lifelines between two ranks. So each keeps one to the next that lives.
void Watch::mend_ring() {
  const auto is_gone = [&] {
    const Peer next = next_in_ring();
    return std::exchange(is_ring_broken_, false) || !lane_.peers()[next].verdict.ok() ||
           !lane_.peers().death(next).ok();
  };
  const int before = ring_distance_;
  while (job_.group != nullptr && ring_distance_ < job_.size() && is_gone()) {
    ++ring_distance_;
  }
  if (ring_distance_ != before && ring_distance_ < job_.size()) {
    tie(next_in_ring(), Sentinel::Standing::kTrusted);
  }
}

// Each rank greets those that have made lifelines to it, unless UCX cannot reach them either.
void Watch::judge_the_unreachable() {
  std::erase_if(unreachable_, [&](const auto& entry) {
    const auto& [peer, cause] = entry;
    const PeerInfo info = lane_.peers()[peer];
    const std::string problem = concat(lane_.peers().name(peer), " cannot be reached at ", cause);
    if (!info.loss.ok() || (info.has_greeted && info.node == lane_.card().node)) {
      return true;
    }
    if (info.has_greeted && !std::exchange(has_warned_, true)) {
      report(concat("the heartbeats of ", problem,
                    "; to notice a silent node, set WEFT_INTERFACE to a network that all nodes share"));
    } else if (!info.has_greeted && time_now() >= greetings_due_) {
      lane_.write_off(peer,
                      error(Code::kPeerDied, problem,
                            "; set WEFT_INTERFACE and UCX_NET_DEVICES to a network that all nodes share"));
    }
    return info.has_greeted;
  });
}

// The lifelines reach only some nodes. Where one is silent, others that this rank needs may be so too.
void Watch::suspect_connected_nodes() {
  if (next_suspicion_ == kNever || time_now() < next_suspicion_) {
    return;
  }
  next_suspicion_ = time_now() + kSuspicionInterval;
  for (std::size_t slot = 0; slot < lane_.peers().size(); ++slot) {
    const auto peer = static_cast<Peer>(slot);
    const PeerInfo& info = lane_.peers()[peer];
    const bool is_needed = lane_.is_connected(peer) && info.loss.ok() && info.verdict.ok() &&
                           same_job(info.process, lane_.card().process);
    if (is_needed && info.node != lane_.card().node && suspects_.insert(info.node).second) {
      tie(peer, Sentinel::Standing::kSuspect);
    }
  }
}

void Watch::keep_time_limit() {
  const std::chrono::seconds limit(settings_.timeout_s);
  if (limit != 0s && lane_.awaited() != nullptr && time_now() - lane_.awaited_since() >= limit &&
      !std::exchange(has_timed_out_, true)) {
    sentinel_->time_out(concat(lane_.peers().name(PeerTable::self()), ": timed out after ", limit.count(),
                               " s (WEFT_TIMEOUT_S): ", lane_.awaited()->describe()));
  }
}

Report Watch::make_report() const {
  const Awaited* awaited = lane_.awaited();
  if (awaited == nullptr) {
    return {.state = lane_.on_service_thread() ? Report::State::kOutside : Report::State::kRunning};
  }
  Report report{.state = Report::State::kWaiting,
                .duration = std::chrono::floor<std::chrono::milliseconds>(time_now() - lane_.awaited_since()),
                .what = awaited->describe()};
  std::vector<Peer> peers;
  awaited->list_awaited(peers);
  for (const Peer peer : peers) {
    const ProcessId process = lane_.peers()[peer].process;
    if (same_job(process, lane_.card().process) && report.awaited.size() < Report::kMostAwaited) {
      report.awaited.push_back(rank_in_job(process));
    }
  }
  return report;
}

// ---- The end

void Watch::see_out(const Job& job, Farewell farewell, const std::function<void()>& meet_again) {
  if (farewell.has_missed_some) {
    wait_for_the_living(job);
  }
  if (farewell.has_missed_some || farewell.has_other_jobs) {
    sentinel_->announce({Notice::Kind::kLeaving, static_cast<std::uint64_t>(job_of(lane_.card().process))});
  }
  if (farewell.has_other_jobs) {
    rma::await(lane_, "the finalization of another job", [&] { return !is_tied_to_other_jobs(); });
    meet_again();
  }
  drop_parted_peers();
  // A peer that has left has no heartbeat, so nothing else would end a flush across a link that is cut.
  const Time deadline = deadline_after(std::chrono::seconds(settings_.silence_s));
  flush_until(lane_, deadline, "finalized",
              [&](Peer peer) { return peer != PeerTable::self() && time_now() >= deadline; });
}

// A death has broken the barrier. The first rank that lives waits for all others, and they for its word.
void Watch::wait_for_the_living(const Job& job) {
  const auto has_word = [&] {
    return sentinel_->has_heard(Notice::Kind::kLeaving,
                                static_cast<std::uint64_t>(job_of(lane_.card().process)));
  };
  for (int rank = 0; rank < job.channel.size() && !has_word(); ++rank) {
    const Peer peer = (*job.group)[rank];
    const auto is_through = [&] {
      const PeerInfo& info = lane_.peers()[peer];
      return rank == job.channel.rank || !info.loss.ok() || (rank > job.channel.rank && info.finalized) ||
             has_word();
    };
    lane_.watch(peer);
    rma::await(lane_, {"the finalization", peer}, is_through);
  }
}

// A flush needs an answer, which a job that has disconnected may not give for hours.
void Watch::drop_parted_peers() {
  if (parted_.empty()) {
    return;
  }
  flush_until(lane_, time_now() + kTimeForPartedPeers, "disconnected",
              [&](Peer peer) { return parted_.contains(job_of(lane_.peers()[peer].process)); });
}

}  // namespace weft::watch
