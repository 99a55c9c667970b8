#include "coll/nccl/service.h"

#include <algorithm>

#include "host/base/thread.h"

namespace weft::coll::nccl {
namespace {

using namespace std::chrono_literals;

constexpr auto kPatienceAtTheEnd = 5s;

}  // namespace

// A thread that is left behind is inside NCCL, after which it touches only its communicator.
Service::~Service() {
  for (const Attended& each : attended_) {
    each.communicator->end(Communicator::Ending::kDestroy);
  }
  const auto deadline = std::chrono::steady_clock::now() + kPatienceAtTheEnd;
  for (Attended& each : attended_) {
    if (each.end.wait_until(deadline) == std::future_status::ready) {
      each.thread.join();
    } else {
      each.thread.detach();
    }
  }
}

Result<Library> Service::library() {
  if (path_ == "off") {
    return error(Code::kUnsupported, "WEFT_NCCL is off");
  }
  const std::lock_guard lock(mutex_);
  if (!library_) {
    library_ = Library::open(path_);
  }
  return *library_;
}

Result<std::shared_ptr<Communicator>> Service::start(const Communicator::Seat& seat,
                                                     std::span<const Peer> members,
                                                     const device::Context& context) {
  Result<Library> found = library();
  WEFT_TRY(found.status());
  std::vector<Peer> sorted(members.begin(), members.end());
  std::ranges::sort(sorted);
  destroy_retired(sorted);
  auto communicator = std::make_shared<Communicator>(*found, seat);
  auto life = std::make_shared<std::packaged_task<void()>>(
      [communicator, &context] { communicator->attend(context); });
  std::future<void> end = life->get_future();
  Result<std::thread> thread = start_thread("weft-nccl", [life] { (*life)(); });
  WEFT_TRY(thread.status());
  const std::lock_guard lock(mutex_);
  attended_.push_back({communicator, std::move(sorted), std::move(end), std::move(*thread)});
  return communicator;
}

void Service::destroy_retired(const std::vector<Peer>& present) {
  const std::lock_guard lock(mutex_);
  std::vector<const Attended*> ending;
  for (const Attended& each : attended_) {
    if (each.communicator->is_retired() && std::ranges::includes(present, each.members) &&
        each.communicator->end(Communicator::Ending::kDestroy)) {
      ending.push_back(&each);
    }
  }
  const auto deadline = std::chrono::steady_clock::now() + kPatienceAtTheEnd;
  for (const Attended* each : ending) {
    each->end.wait_until(deadline);
  }
  for (Attended& each : attended_) {
    if (each.end.wait_for(0s) == std::future_status::ready) {
      each.thread.join();
    }
  }
  attended_.remove_if([](const Attended& each) { return !each.thread.joinable(); });
}

Result<std::byte*> Service::spare_byte(const device::Context& context) {
  const std::lock_guard lock(mutex_);
  for (const Spare& spare : spares_) {
    if (spare.context == &context) {
      return device::as_pointer(spare.memory.get());
    }
  }
  const device::CurrentContext current = context.enter();
  WEFT_TRY(current.status());
  Spare spare{&context};
  WEFT_TRY(context.allocate(spare.memory, 1));
  return device::as_pointer(spares_.emplace_back(std::move(spare)).memory.get());
}

void Service::explain_once(const Status& obstacle) {
  if (explained_.emplace(obstacle.message()).second) {
    report(concat("NCCL is not used: ", obstacle.message()));
  }
}

}  // namespace weft::coll::nccl
