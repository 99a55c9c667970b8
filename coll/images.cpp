#include "coll/images.h"

#include <algorithm>

#include "coll/node/signature.h"
#include "host/rma/waiting.h"

namespace weft::coll {

Result<std::unique_ptr<Images>> Images::create(Team& parent, int local_count) {
  std::unique_ptr<Team> processes = parent.duplicate();
  std::vector<int> counts(static_cast<std::size_t>(parent.size()));
  const Collective exchange{.kind = Collective::Kind::kAllgather,
                            .input = Buffer::host(&local_count, sizeof(int)),
                            .output = Buffer::host(counts.data(), counts.size() * sizeof(int))};
  WEFT_TRY(processes->run_by_messages(exchange, {}));
  for (std::size_t process = 0; process < counts.size(); ++process) {
    if (counts[process] < 1 || counts[process] > kMostLocalImages) {
      return error(Code::kInvalidArgument, "rank ", process, " asks for ", counts[process],
                   " images, but a process has 1 to ", kMostLocalImages);
    }
  }
  return std::make_unique<Images>(std::move(processes), std::move(counts));
}

Images::Images(std::unique_ptr<Team> processes, std::vector<int> counts)
    : processes_(std::move(processes)), counts_(std::move(counts)), first_ranks_{0} {
  std::vector<Peer> hosts;
  for (int process = 0; process < processes_->size(); ++process) {
    const auto count = static_cast<std::size_t>(counts_[static_cast<std::size_t>(process)]);
    hosts.insert(hosts.end(), count, (*processes_->group())[process]);
    first_ranks_.push_back(static_cast<int>(hosts.size()));
  }
  const auto group = std::make_shared<const Group>(std::move(hosts));
  const ContextId context = processes_->next_child_context();
  const int own = processes_->rank();
  for (int rank = first_rank(own); rank < first_rank(own + 1); ++rank) {
    images_.push_back(std::make_unique<Team>(processes_->resources(), group, context, Team::Image{rank}));
    runs_.emplace_back(processes_->resources().messenger);
  }
}

int Images::process_of(int rank) const {
  return static_cast<int>(std::ranges::upper_bound(first_ranks_, rank) - first_ranks_.begin()) - 1;
}

Status Images::check_agreement(std::span<const Collective> calls) const {
  const Signature first = Signature::of(calls.front());
  for (std::size_t local = 1; local < calls.size(); ++local) {
    if (const Signature other = Signature::of(calls[local]); other != first) {
      return error(Code::kMismatch, "images disagree: image ", image(0).rank(), " calls ", first.describe(),
                   ", but image ", images_[local]->rank(), " calls ", other.describe());
    }
  }
  return {};
}

Status Images::run(std::span<const Collective> calls) {
  for (std::size_t local = 0; local < calls.size(); ++local) {
    images_[local]->plan(runs_[local], calls[local], Team::Repetition::kOnce);
  }
  for (ScheduleRun& run : runs_) {
    run.start();
  }
  Status first_failure;
  for (ScheduleRun& run : runs_) {
    const Status status = processes_->resources().messenger.lane().wait(run);
    first_failure = first_failure.ok() ? status : first_failure;
    run.free_copies();
  }
  return first_failure;
}

Status Images::enqueue(std::span<StreamCall> parts) {
  return stream_collectives_of(*processes_, counts_).enqueue(parts, stream::Api::kNative);
}

Status Images::enqueue_with_the_others(int local, StreamCall part) {
  if (gathering_ == nullptr) {
    gathering_ = std::make_shared<Gathering>(Gathering{std::vector<StreamCall>(images_.size())});
  }
  const std::shared_ptr<Gathering> gathering = gathering_;
  part.is_handed_over = local_count() > 1;
  gathering->parts[static_cast<std::size_t>(local)] = std::move(part);
  if (++gathering->arrivals == local_count()) {
    gathering_.reset();
    std::vector<Collective> calls(images_.size());
    std::ranges::transform(gathering->parts, calls.begin(), &StreamCall::call);
    const Status agreed = check_agreement(calls);
    gathering->outcome = agreed.ok() ? enqueue(gathering->parts) : agreed;
  }
  rma::await(processes_->resources().messenger.lane(), "the other images of this process",
             [&] { return gathering->outcome.has_value(); });
  return gathering->outcome.value_or(Status());
}

}  // namespace weft::coll
