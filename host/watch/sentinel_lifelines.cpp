#include <algorithm>

#include "host/base/bytes.h"
#include "host/watch/sentinel.h"

namespace weft::watch {
namespace {

using namespace std::chrono_literals;

// A launcher that was asked to end its job may be cut off, or may have been told to let ranks go on.
constexpr auto kTimeForTheLauncher = 5s;
constexpr std::string_view kHasEnded = " has ended the job: ";

template <class Key>
std::uint64_t bits_of(Key key) {
  return static_cast<std::uint64_t>(key);
}

}  // namespace

void Sentinel::tie(const Identity& other, const Address& address, Standing standing) {
  const std::lock_guard held(mutex_);
  Result<Line*> line = dial(address, Line::Role::kLifeline);
  if (line.ok()) {
    (*line)->other = other;
    (*line)->standing = standing;
    (*line)->deadline = deadline_after(options_.silence_limit);
  } else if (standing == Standing::kSuspect && line.status().code() != Code::kOutOfResources) {
    hear({Notice::Kind::kSilent, bits_of(other.node), options_.self.process}, nullptr);
  } else {
    news_.push_back({.kind = Notice::Kind::kUnreachable,
                     .subject = bits_of(other.process),
                     .text = std::string(line.status().message())});
    ring();
  }
}

bool Sentinel::is_settled() const {
  const std::lock_guard held(mutex_);
  return std::ranges::none_of(lines_, [](const Line& line) {
    return line.role == Line::Role::kLifeline && !line.is_confirmed && !line.is_closing;
  });
}

void Sentinel::untie(JobId job) {
  const std::lock_guard held(mutex_);
  for (Line& line : lines_) {
    if (line.role == Line::Role::kLifeline && job_of(line.other.process) == job && !line.is_closing) {
      line.socket.send(Kind::kBye);
      line.is_closing = true;
    }
  }
  poke();
}

bool Sentinel::is_tied_to_running_job() const {
  const std::lock_guard held(mutex_);
  return std::ranges::any_of(lines_, [&](const Line& line) {
    return line.role == Line::Role::kLifeline && line.is_ours && !line.is_closing &&
           !same_job(line.other.process, options_.self.process) &&
           !heard_.contains({Notice::Kind::kLeaving, bits_of(job_of(line.other.process))});
  });
}

// What was heard before the lifeline came about goes along it too.
void Sentinel::confirm(Line& line) {
  line.is_confirmed = true;
  for (const auto& [key, notice] : heard_) {
    line.socket.send(Kind::kNotice, notice.encode());
  }
  if (line.is_ours) {
    ring();
  }
}

void Sentinel::on_lifeline_frame(Line& line, const SocketFrame& frame) {
  const auto kind = static_cast<Kind>(frame.kind);
  if (kind == Kind::kWelcome && !line.is_confirmed) {
    confirm(line);
  } else if (kind == Kind::kNotice) {
    if (std::optional<Notice> notice = Notice::decode(frame.body)) {
      hear(std::move(*notice), &line);
    }
  } else if (kind == Kind::kReport) {
    if (const std::optional<Report> report = Report::decode(frame.body)) {
      pass_back(*report);
    }
  } else if (kind == Kind::kInquiry && frame.body.size() == sizeof(Inquiry)) {
    join_inquiry(read_as<Inquiry>(bytes_of_text(frame.body)), &line);
  } else if (kind == Kind::kBye) {
    line.is_closing = true;
    ring();
  }
}

// One that never came about proves nothing by itself: a firewall may let only UCX through.
void Sentinel::on_lifeline_end(const Line& line, const std::string& cause) {
  const bool machine_answers =
      line.socket.has_ended() && (line.socket.was_closed() || line.socket.failure() == ECONNREFUSED ||
                                  line.socket.failure() == EMSGSIZE);
  if (!machine_answers && (line.is_confirmed || line.standing == Standing::kSuspect)) {
    hear({Notice::Kind::kSilent, bits_of(line.other.node), options_.self.process}, nullptr);
  } else if (line.is_confirmed) {
    hear({Notice::Kind::kDied, bits_of(line.other.process), options_.self.process}, nullptr);
  } else if (line.standing == Standing::kTrusted) {
    news_.push_back({.kind = Notice::Kind::kUnreachable,
                     .subject = bits_of(line.other.process),
                     .text = concat(line.place, ": ", cause)});
  }
  ring();
}

void Sentinel::announce(Notice notice) {
  const std::lock_guard held(mutex_);
  notice.origin = options_.self.process;
  hear(std::move(notice), nullptr);
  poke();
}

void Sentinel::hear(Notice notice, const Line* source) {
  if (!heard_.try_emplace({notice.kind, notice.subject}, notice).second) {
    return;
  }
  const std::string body = notice.encode();
  for (Line& line : lines_) {
    if (line.role == Line::Role::kLifeline && line.is_confirmed && !line.is_closing && &line != source) {
      line.socket.send(Kind::kNotice, body);
    }
  }
  if (source != nullptr) {
    heed(notice);
  }
  news_.push_back(std::move(notice));
  ring();
}

// The others will never again take a message of a rank that they have given up.
void Sentinel::heed(const Notice& notice) {
  const Identity& self = options_.self;
  const std::string origin = concat("rank ", rank_in_job(notice.origin),
                                    same_job(notice.origin, self.process) ? "" : " of another job");
  if (notice.kind == Notice::Kind::kAborted) {
    const bool is_ours = notice.subject == options_.launch;
    const bool is_passed_on = notice.text.find(kHasEnded) != std::string::npos;
    end_job_by({is_passed_on ? notice.text : concat(origin, kHasEnded, notice.text), notice.exit_code,
                time_now() + (is_ours ? kTimeForTheLauncher : 0s)});
  } else if ((notice.kind == Notice::Kind::kSilent && notice.subject == bits_of(self.node)) ||
             (notice.kind == Notice::Kind::kDied && notice.subject == bits_of(self.process))) {
    end_job_by({concat(origin, " has lost its link to the node of rank ", rank_in_job(self.process)),
                EXIT_FAILURE, time_now()});
  }
}

bool Sentinel::has_heard(Notice::Kind kind, std::uint64_t subject) const {
  const std::lock_guard held(mutex_);
  return heard_.contains({kind, subject});
}

std::vector<Notice> Sentinel::take_news() {
  const std::lock_guard held(mutex_);
  return std::exchange(news_, {});
}

}  // namespace weft::watch
