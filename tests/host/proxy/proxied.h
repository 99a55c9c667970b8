#pragma once

#include <functional>
#include <optional>

#include "host/proxy/member.h"
#include "host/proxy/pinned.h"
#include "host/rma/service.h"
#include "host/rma/window.h"
#include "tests/host/proxy/fake_gpu.h"
#include "tests/support/cluster.h"

namespace weft::test {

constexpr std::uint32_t kGpuWindow = 1;
constexpr std::uint32_t kHostWindow = 2;
constexpr std::size_t kRegionBytes = 64 * kKiB;

// With the least queues and credits, so that tiny inputs wrap and wait.
inline void run_ranks(Network network, int size, const Cluster::Function& function, std::uint64_t seed = 1) {
  ClusterOptions options{.network = network, .seed = seed};
  options.settings.gpu_proxy_queue_bytes = 2 * kKiB;
  options.settings.gpu_proxy_spin_us = 0;
  Cluster(options).run(size, function);
}

struct ProxiedOptions {
  bool has_gpu = true;
  std::size_t cell_count = 8;
};

// A rank with a member of the proxy, a region on its fake GPU and one on its host. Making it is collective.
class Proxied {
 public:
  static constexpr unsigned kMessageCredits = 4;

  explicit Proxied(Member& its_rank, const ProxiedOptions& options = {})
      : rank(its_rank),
        gpu(options.cell_count, rank.seed() + static_cast<std::uint64_t>(rank.rank())),
        messages(rank.lane(), kMessageCredits, [](std::uint64_t) { return std::nullopt; }),
        windows(std::in_place, rank.messenger(), rank.neighbourhood()),
        service(proxy::Service::create(rank.lane(), messages, rank.settings())) {
    const std::span<const Peer> peers = rank.group().members();
    member = std::move(*service->join(
        {kContext, rank.rank(), {peers.begin(), peers.end()}, options.has_gpu ? &gpu : nullptr}));
    window = std::move(*rma::Window::create(
        *windows, rank.job().group, derive(kContext, 1),
        {.kind = rma::WindowOptions::Kind::kRegistered, .memory = Buffer::host(on_host)}));
    if (options.has_gpu) {
      member->add_window(kGpuWindow, {on_gpu.data(), on_gpu.size()});
    }
    member->add_window(kHostWindow, {on_host.data(), on_host.size(), true, window->watch()});
    rank.meet();
  }
  Proxied(const Proxied&) = delete;
  Proxied& operator=(const Proxied&) = delete;
  ~Proxied() { finalize(); }

  // With the member still there, as a runtime does it.
  void finalize() {
    if (service != nullptr) {
      EXPECT_TRUE(succeeds(leave_job(rank.messenger(), rank.job())));
      if (member != nullptr) {
        member->remove_window(kGpuWindow);
      }
      end();
    }
  }
  // The test network carries nothing of what the destructors send.
  void die() {
    rank.drop();
    end();
  }

  // The host makes no call meanwhile, as in cudaStreamSynchronize.
  void run_kernel(int thread_count, const std::function<void(int thread)>& kernel) {
    const LaneLock::Pause pause(rank.lane().lock());
    std::vector<std::jthread> threads;
    threads.reserve(static_cast<std::size_t>(thread_count));
    for (int thread = 0; thread < thread_count; ++thread) {
      threads.emplace_back(kernel, thread);
    }
  }
  void run_kernel(const std::function<void()>& kernel) {
    run_kernel(1, [&](int) { kernel(); });
  }

  Status await_failure() {
    rank.progress_until([&] { return !member->failure().ok(); });
    return member->failure();
  }

  std::vector<std::byte>& region(std::uint32_t number) { return number == kGpuWindow ? on_gpu : on_host; }
  std::uint64_t word(std::uint32_t number, std::size_t offset) {
    return read_as<std::uint64_t>(Bytes(region(number)).subspan(offset));
  }

  static constexpr ContextId kContext{77};

  Member& rank;
  std::vector<std::byte> on_gpu = std::vector<std::byte>(kRegionBytes);
  std::vector<std::byte> on_host = std::vector<std::byte>(kRegionBytes);
  FakeGpu gpu;
  am::Service messages;
  std::optional<rma::Service> windows;
  std::unique_ptr<proxy::Service> service;
  std::unique_ptr<proxy::Member> member;
  std::unique_ptr<rma::Window> window;

 private:
  void end() {
    rank.lane().stop_service_thread();
    member.reset();
    service.reset();
    window.reset();
    windows.reset();
    rank.die();
  }
};

}  // namespace weft::test
