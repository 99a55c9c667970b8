#include "coll/gpu/stream/collective_kernel.h"

#include <algorithm>
#include <atomic>

#include "coll/gpu/faults.h"

namespace weft::coll::gpu {
namespace {

using device::stream::Notepad;

constexpr std::uint64_t kAllRanks = ~std::uint64_t{0};

}  // namespace

CollectiveKernel::CollectiveKernel(std::shared_ptr<StreamLink> link, Launch launch,
                                   std::string_view description)
    : link_(std::move(link)), launch_(std::move(launch)), description_(description) {}

void CollectiveKernel::end_with_windows(const std::shared_ptr<CollectiveKernel>& kernel,
                                        const Registration& registered) {
  if (kernel->launch_.windows.empty()) {
    return;
  }
  kernel->launch_.images.front().may_be_in_trouble = true;
  const auto revoke = [weak = std::weak_ptr(kernel)](void* /*nothing*/) {
    if (const std::shared_ptr<CollectiveKernel> survivor = weak.lock()) {
      survivor->tell_trouble(true);
      survivor->launch_.windows.clear();
    }
  };
  for (rma::Window* window : {registered.input.window, registered.output.window}) {
    if (window != nullptr) {
      window->keep(std::shared_ptr<void>(nullptr, revoke));
    }
  }
}

CollectiveKernel::Needs CollectiveKernel::needs() const {
  return {.owner = link_.get(),
          .blocks = static_cast<int>(launch_.plan.blocks * launch_.images.size()),
          .notepads = launch_.images.size(),
          .tells_its_end = true};
}

void CollectiveKernel::set_notepads(std::span<Notepad* const> notepads, bool is_captured) {
  static_assert(sizeof(Bulletin) <= sizeof(Notepad::words));

  has_notepads_ = !notepads.empty();
  for (std::size_t index = 0; index < notepads.size(); ++index) {
    launch_.images[index].bulletin = reinterpret_cast<Bulletin*>(notepads[index]->words);
    launch_.images[index].has_ended = is_captured ? nullptr : &notepads[index]->has_ended;
  }
  tell_trouble(is_in_trouble_);
}

Status CollectiveKernel::poll() {
  look();
  return std::exchange(unreported_, {});
}

void CollectiveKernel::look() {
  if (!has_notepads_) {
    return;
  }
  std::uint64_t absent_ranks = 0;
  Status departure;
  if (link_->commons->lane().saw_departure()) [[unlikely]] {
    departure = find_departures(absent_ranks);
    tell_absences(absent_ranks);
  }
  for (const KernelArguments& image : launch_.images) {
    Status fault = take_fault(*image.bulletin, image, link_->names);
    if (fault.ok()) [[likely]] {
      continue;
    }
    link_->connection.taint();
    if (fault.code() == Code::kAborted && !departure.ok()) {
      fault = departure;
    }
    unreported_ = unreported_.ok() ? fault : unreported_;
    outcome_ = fault;
  }
}

// A rank finalizes only once its own kernels have ended. One that dies may have served only some of the
// others, so that those who are left would wait for each other.
Status CollectiveKernel::find_departures(std::uint64_t& absent_ranks) const {
  const PeerTable& peers = link_->commons->lane().peers();
  Status first;
  int first_rank = 0;
  for (int process = 0; process < link_->processes.size(); ++process) {
    const Peer peer = link_->processes.group()[process];
    if (Status death = peers.death(peer); !death.ok()) {
      absent_ranks = kAllRanks;
      return death;
    }
    if (const Status departure = peers.departure(peer); !departure.ok()) {
      absent_ranks |= ((std::uint64_t{1} << link_->counts[process]) - 1) << first_rank;
      first = first.ok() ? departure : first;
    }
    first_rank += link_->counts[process];
  }
  return first;
}

// Pairs with the load in spin_until().
void CollectiveKernel::tell_absences(std::uint64_t ranks) {
  for (const KernelArguments& image : launch_.images) {
    std::atomic_ref(image.bulletin->absent_ranks).store(ranks, std::memory_order_release);
  }
}

void CollectiveKernel::close() {
  tell_absences(kAllRanks);
  link_->connection.shut();
}

Status CollectiveKernel::take_outcome() {
  look();
  return std::exchange(outcome_, {});
}

void CollectiveKernel::follow_a_stage() {
  launch_.images.front().may_be_in_trouble = true;
}

void CollectiveKernel::tell_trouble(bool is_in_trouble) {
  is_in_trouble_ = is_in_trouble;
  if (has_notepads_) {
    std::atomic_ref(launch_.images.front().bulletin->trouble)
        .store(is_in_trouble ? 1 : 0, std::memory_order_release);
  }
}

}  // namespace weft::coll::gpu
