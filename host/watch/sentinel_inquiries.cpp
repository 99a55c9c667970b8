#include <unistd.h>

#include <algorithm>

#include "host/base/bytes.h"
#include "host/base/system.h"
#include "host/watch/sentinel.h"

namespace weft::watch {
namespace {

using namespace std::chrono_literals;

// A rank in a call answers within some tens of milliseconds, if it has a CPU.
constexpr auto kTimeForOwnReport = 500ms;
// In case the rank that was first to time out never ends the job.
constexpr auto kTimeForAnotherAsker = 10s;

std::chrono::milliseconds time_for_all_reports(int job_size) {
  return 1500ms + std::chrono::milliseconds(std::min(job_size, 5000));
}

}  // namespace

void Sentinel::time_out(std::string last_words) {
  const std::lock_guard held(mutex_);
  end_job_by({std::move(last_words), kExitTimedOut,
              time_now() + time_for_all_reports(options_.job_size) + kTimeForAnotherAsker});
  if (!first_overdue_) {
    begin_inquiry(std::nullopt);
  }
  poke();
}

void Sentinel::begin_inquiry(std::optional<std::uint64_t> guest) {
  const Inquiry inquiry{random_bits(), options_.self.process, guest ? 0U : 1U};
  join_inquiry(inquiry, nullptr);
  inquiries_[inquiry.number].guest = guest;
}

// Many ranks may time out at once. The inquiry of the lowest stops all others where it has come.
void Sentinel::join_inquiry(const Inquiry& inquiry, const Line* source) {
  const bool is_overdue = inquiry.is_overdue != 0;
  if (inquiries_.contains(inquiry.number) ||
      (is_overdue && first_overdue_ && *first_overdue_ <= inquiry.asker)) {
    return;
  }
  if (is_overdue) {
    first_overdue_ = inquiry.asker;
  }
  inquiries_[inquiry.number] = {.way_back = source != nullptr ? std::optional(source->number) : std::nullopt,
                                .own_report_due = time_now() + kTimeForOwnReport,
                                .end = time_now() + time_for_all_reports(options_.job_size),
                                .findings = {.size = options_.job_size}};
  for (Line& line : lines_) {
    if (line.is_confirmed && !line.is_closing && &line != source &&
        same_job(line.other.process, options_.self.process)) {
      line.socket.send(Kind::kInquiry, text_of(bytes_of(inquiry)));
    }
  }
  ring();
}

bool Sentinel::wants_report() const {
  const std::lock_guard held(mutex_);
  return std::ranges::any_of(inquiries_, [](const auto& entry) { return !entry.second.has_own_report; });
}

void Sentinel::give_report(Report report) {
  const std::lock_guard held(mutex_);
  give_own_report(std::move(report), kNever);
  poke();
}

void Sentinel::give_own_report(Report report, Time due_by) {
  report.rank = rank_in_job(options_.self.process);
  for (auto& [number, inquiry] : inquiries_) {
    if (inquiry.own_report_due <= due_by && !std::exchange(inquiry.has_own_report, true)) {
      report.inquiry = number;
      report.pid = getpid();
      report.host = host_name();
      pass_back(report);
    }
  }
}

void Sentinel::pass_back(const Report& report) {
  const auto found = inquiries_.find(report.inquiry);
  if (found == inquiries_.end() || report.rank < 0 || report.rank >= options_.job_size) {
    return;
  }
  if (const std::optional<std::uint64_t> way_back = found->second.way_back; !way_back) {
    found->second.findings.reports[report.rank] = report;
  } else if (Line* line = find_line(*way_back)) {
    line->socket.send(Kind::kReport, report.encode());
  }
}

// An inquiry is kept to its end, so that it is known if it comes again by a longer way.
void Sentinel::tend_inquiries() {
  const Time now = time_now();
  give_own_report({.state = Report::State::kOutside}, now);
  for (auto& [number, inquiry] : inquiries_) {
    const bool is_complete = std::ssize(inquiry.findings.reports) == options_.job_size;
    if (!inquiry.way_back && (is_complete || now >= inquiry.end) &&
        !std::exchange(inquiry.is_concluded, true)) {
      conclude(inquiry);
    }
  }
  std::erase_if(inquiries_, [&](const auto& entry) { return now >= entry.second.end; });
}

void Sentinel::conclude(OpenInquiry& inquiry) {
  for (const auto& [key, notice] : heard_) {
    if (notice.kind == Notice::Kind::kDied && same_job(ProcessId{notice.subject}, options_.self.process)) {
      inquiry.findings.lost.insert(rank_in_job(ProcessId{notice.subject}));
    }
  }
  const std::string text = concat("what the job's ranks are doing:\n", diagnose(inquiry.findings));
  if (Line* guest = inquiry.guest ? find_line(*inquiry.guest) : nullptr) {
    reply(*guest, encode_reply(text));
  } else if (!inquiry.guest && first_overdue_ == options_.self.process && ending_) {
    report(text);
    ending_->due = time_now();
  }
}

}  // namespace weft::watch
