#include "host/observe/tracer.h"

#include "host/base/system.h"

namespace weft {
namespace {

// Processes that give the same text read the same clock, and need no measuring.
std::string clock_identity() {
  return concat(host_name(), ' ', first_line("/proc/sys/kernel/random/boot_id"), ' ', namespace_id("time"));
}

ClockMap::Time read_clock() {
  return Timeline::Clock::now().time_since_epoch();
}

// A peer that has said goodbye still answers.
class Turn final : public Awaited {
 public:
  Turn(const PeerTable& peers, Peer peer) : peers_(peers), peer_(peer) {}

  std::string describe() const override {
    return concat("the part of ", peers_.name(peer_), " in the trace");
  }
  Status obstacle() override { return peers_[peer_].loss; }

 private:
  const PeerTable& peers_;
  Peer peer_;
};

}  // namespace

Tracer::Tracer(Lane& lane) : lane_(lane) {
  lane.set_handler(kTraceHandler, *this);
}

Status Tracer::start(const Group& job, const std::string& path, std::size_t capacity_events) {
  job_ = &job;
  rank_ = job.rank_of(PeerTable::self()).value_or(0);
  WEFT_TRY(timeline().start(capacity_events));
  answer_if_ready();
  if (rank_ == 0) {
    own_clock_.origin = read_clock();
    Status outcome = file_.create(path);
    outcome = outcome.ok() ? find_clocks() : outcome;
    release_all(outcome, !outcome.ok());
    WEFT_TRY(outcome);
  } else {
    Result<std::string> failure = await(0, release_);
    WEFT_TRY(failure.status());
    if (!failure->empty()) {
      return {Code::kSystem, *failure};
    }
  }
  return {};
}

void Tracer::stop() {
  if (job_ != nullptr) {
    timeline().stop();
  }
}

Status Tracer::finish() {
  if (job_ == nullptr) {
    return {};
  }
  if (rank_ != 0) {
    std::ignore = await(0, release_);  // a death is the launcher's to report
    return {};
  }
  map_clocks();
  for (int rank = 0; rank < job_->size(); ++rank) {
    if (const Status copied = copy_events(rank); !copied.ok()) {
      file_.write(trace_notice(rank, concat("events are missing: ", copied.message())));
    }
  }
  // Before the release: a launcher may end the job as soon as one rank has exited with a failure.
  Status outcome = file_.close();
  release_all({}, true);
  return outcome;
}

void Tracer::on_message(Peer source, const Message& message) {
  switch (read_as<Kind>(message.header)) {
    case Kind::kAskClock:
      clock_is_asked_ = true;
      answer_if_ready();
      break;
    case Kind::kAskTime:
      send(source, Kind::kAnswer, bytes_of(read_clock()));
      break;
    case Kind::kAskEvents:
      send(source, Kind::kAnswer,
           bytes_of_text(next_piece(read_as<ClockMap>(message.payload), lane_.max_payload_bytes(source))));
      break;
    case Kind::kAnswer:
      answer_ = text_of(message.payload);
      break;
    case Kind::kRelease:
      release_ = text_of(message.payload);
      break;
  }
}

// Rank 0 releases nobody until all have answered, so no rank misses the first messages of a faster one.
void Tracer::answer_if_ready() {
  if (job_ != nullptr && std::exchange(clock_is_asked_, false)) {
    send((*job_)[0], Kind::kAnswer, bytes_of_text(clock_identity()));
  }
}

void Tracer::on_offer(Peer source, Bytes /*header*/, const Offer& offer) {
  lane_.decline(source, offer);
}

void Tracer::send(Peer peer, Kind kind, Bytes payload) {
  lane_.post(peer, {kTraceHandler, bytes_of(kind), payload});
}

std::string Tracer::next_piece(const ClockMap& clock, std::size_t most_bytes) {
  if (job_ == nullptr) {
    return "";
  }
  if (!text_) {
    // After a death, rank 0 may come here before this rank has finalized.
    stop();
    text_.emplace(timeline(), lane_.peers(), rank_, job_->size(), clock);
    if (timeline().dropped() != 0) {
      report(concat("WEFT_TRACE: rank ", rank_, " kept its first ", timeline().events().size(),
                    " events and dropped ", timeline().dropped(), "; raise WEFT_TRACE_EVENTS"));
    }
  }
  return text_->take(most_bytes);
}

Result<std::string> Tracer::await(int rank, std::optional<std::string>& arrival) {
  lane_.watch((*job_)[rank]);
  Turn turn(lane_.peers(), (*job_)[rank]);
  WEFT_TRY(lane_.wait_until(turn, [&] { return arrival.has_value(); }));
  return std::exchange(arrival, std::nullopt).value_or("");
}

Result<std::string> Tracer::ask(int rank, Kind kind, Bytes payload) {
  send((*job_)[rank], kind, payload);
  return await(rank, answer_);
}

void Tracer::release_all(const Status& outcome, bool is_last) {
  for (const Peer peer : job_->members().subspan(1)) {
    send(peer, Kind::kRelease, bytes_of_text(outcome.message().substr(0, kMinPayloadLimitBytes)));
  }
  if (is_last) {
    std::ignore = lane_.flush();  // it can fail only for a peer that no longer waits
  }
}

Status Tracer::find_clocks() {
  const std::string own_identity = clock_identity();
  for (int rank = 0; rank < job_->size(); ++rank) {
    Result<std::string> identity = ask(rank, Kind::kAskClock);
    WEFT_TRY(identity.status());
    if (*identity == own_identity) {
      clocks_.push_back(&own_clock_);
      continue;
    }
    const auto [clock, is_new] = other_clocks_.try_emplace(*identity);
    if (is_new) {
      Result<ClockProbe> probed = probe(rank);
      WEFT_TRY(probed.status());
      clock->second = {.first_rank = rank, .at_start = *probed};
    }
    clocks_.push_back(&clock->second.map);
  }
  return {};
}

Result<ClockProbe> Tracer::probe(int rank) {
  constexpr int kRoundTrips = 64;

  ClockProbe probed;
  for (int trip = 0; trip < kRoundTrips; ++trip) {
    const ClockMap::Time sent = read_clock();
    Result<std::string> reading = ask(rank, Kind::kAskTime);
    WEFT_TRY(reading.status());
    probed.add_round_trip(sent, read_as<ClockMap::Time>(bytes_of_text(*reading)), read_clock());
  }
  return probed;
}

void Tracer::map_clocks() {
  for (auto& [identity, clock] : other_clocks_) {
    Result<ClockProbe> at_end = probe(clock.first_rank);
    clock.map = ClockMap::between(own_clock_.origin, clock.at_start, at_end.ok() ? *at_end : clock.at_start);
  }
}

Status Tracer::copy_events(int rank) {
  // A line is held back until it is whole, so that a death leaves the file well formed.
  std::string held;
  while (true) {
    Result<std::string> piece =
        ask(rank, Kind::kAskEvents, bytes_of(*clocks_[static_cast<std::size_t>(rank)]));
    if (!piece.ok() || piece->empty()) {
      return piece.status();
    }
    held += *piece;
    if (const std::size_t end = held.rfind('\n'); end != std::string::npos) {
      file_.write(std::string_view(held).substr(0, end + 1));
      held.erase(0, end + 1);
    }
  }
}

}  // namespace weft
