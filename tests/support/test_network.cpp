#include "tests/support/test_network.h"

#include <sys/eventfd.h>

#include "host/base/hash.h"

namespace weft::test {

void TestNetwork::drop(ProcessId process) {
  const std::lock_guard lock(mutex_);
  drop_locked(process);
}

void TestNetwork::drop_within(ProcessId process, std::uint64_t limit) {
  const std::lock_guard lock(mutex_);
  stations_.at(process).packets_before_drop =
      hash_combine(seed_, static_cast<std::uint64_t>(process)) % limit;
}

int TestNetwork::attach(ProcessId process) {
  const std::lock_guard lock(mutex_);
  Descriptor& doorbell = stations_[process].doorbell;
  doorbell.reset(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  return doorbell.get();
}

void TestNetwork::send(ProcessId source, ProcessId target, Packet packet) {
  const std::lock_guard lock(mutex_);
  std::optional<std::uint64_t>& countdown = stations_.at(source).packets_before_drop;
  if (countdown && (*countdown)-- == 0) {
    drop_locked(source);
  }
  if (!is_cut(source, target)) {
    Station& station = stations_.at(target);
    station.inbound[source].push_back(std::move(packet));
    ring(station);
  }
}

std::size_t TestNetwork::queued(ProcessId source, ProcessId target) {
  const std::lock_guard lock(mutex_);
  const auto& inbound = stations_.at(target).inbound;
  const auto queue = inbound.find(source);
  return queue == inbound.end() || is_cut(source, target) ? 0 : queue->second.size();
}

std::optional<TestNetwork::Packet> TestNetwork::take(ProcessId source, ProcessId target) {
  const std::lock_guard lock(mutex_);
  auto& inbound = stations_.at(target).inbound;
  const auto queue = inbound.find(source);
  if (queue == inbound.end() || queue->second.front().delay_polls-- != 0) {
    return std::nullopt;
  }
  Packet packet = std::move(queue->second.front());
  queue->second.pop_front();
  if (queue->second.empty()) {
    inbound.erase(queue);
    ring(stations_.at(source));  // it may be waiting for room
  }
  return packet;
}

std::vector<ProcessId> TestNetwork::senders_to(ProcessId target) {
  const std::lock_guard lock(mutex_);
  std::vector<ProcessId> senders;
  for (const auto& queue : stations_.at(target).inbound) {
    senders.push_back(queue.first);
  }
  return senders;
}

bool TestNetwork::has_ended(ProcessId source, ProcessId target) {
  const std::lock_guard lock(mutex_);
  return is_cut(source, target) && !stations_.at(target).inbound.contains(source);
}

bool TestNetwork::arm(ProcessId process) {
  const std::lock_guard lock(mutex_);
  Station& station = stations_.at(process);
  eventfd_t rings = 0;
  eventfd_read(station.doorbell.get(), &rings);
  station.armed = true;
  return station.inbound.empty();
}

std::uint64_t TestNetwork::expose() {
  const std::lock_guard lock(mutex_);
  return *exposures_.insert(++exposure_count_).first;
}

void TestNetwork::withdraw(std::uint64_t exposure) {
  const std::lock_guard lock(mutex_);
  exposures_.erase(exposure);
}

bool TestNetwork::touch(ProcessId origin, ProcessId owner, std::uint64_t exposure,
                        FunctionRef<void()> action) {
  const std::lock_guard lock(mutex_);
  if (is_cut(origin, owner) || !exposures_.contains(exposure)) {
    return false;
  }
  action();
  return true;
}

bool TestNetwork::is_cut(ProcessId source, ProcessId target) {
  return source != target && (stations_.at(source).dropped || stations_.at(target).dropped);
}

void TestNetwork::drop_locked(ProcessId process) {
  stations_.at(process).dropped = true;
  for (auto& station : stations_) {
    ring(station.second);
  }
}

void TestNetwork::ring(Station& station) {
  if (std::exchange(station.armed, false)) {
    eventfd_write(station.doorbell.get(), 1);
  }
}

}  // namespace weft::test
