// Kernels and hosts together: active messages, puts into running kernels, and hosts that cannot help.

#include <cooperative_groups.h>

#include <algorithm>
#include <thread>

#include "tests/in_kernel/scenario.h"
#include "weft/device.cuh"

namespace weft::test::in_kernel {
namespace {

namespace cg = cooperative_groups;

// ---- Active messages

// Packed with no padding, none of these is aligned.
using Greeting = device::Handler<u8, u64, double>;

__global__ void greet(Verdict verdict, device::Team team, Greeting greeting) {
  const Rank target{static_cast<int>(threadIdx.x % team.size())};
  const u64 number = threadIdx.x / team.size();
  verdict.expect(greeting.send(target, static_cast<u8>(team.rank().value), ~number, number / 4.0));
}

// There are more than the queue or a rank's credits hold. The team's ranks are in the other order.
void messages_reach_any_rank_once(const Job& job) {
  const Team team = job.world.split(0, -job.rank);
  const u32 each = 256 / job.size;
  std::vector<int> arrivals(job.size * each);
  std::size_t handled = 0;
  const auto greeting =
      job.runtime.on_request("greet", [&](RequestToken token, u8 origin, u64 bits, double part) {
        ++handled;
        if (token.source().value == origin && ~bits < each && part == ~bits / 4.0) {
          ++arrivals.at(origin * each + ~bits);
        }
      });
  Fixture fixture(team, {});
  fixture.launch(greet, {1, each * job.size}, fixture.team(), fixture.kernels().handler(greeting));
  job.runtime.wait_until([&] { return handled == arrivals.size(); });
  fixture.free();
  expect_equal(arrivals, std::vector<int>(arrivals.size(), 1), "the count of each message");
}

__device__ __host__ u8 byte_of(u32 size_bytes, u32 index) {
  return static_cast<u8>(size_bytes + 7 * index);
}

// A thread puts its bytes, and sends them after a fence.
__global__ void send_payloads(Verdict verdict, device::Window<u8> window,
                              device::Handler<Medium, u32> handler, u32 step_bytes) {
  u8 bytes[512];
  const u32 size_bytes = threadIdx.x * step_bytes;
  const device::Span<u8> payload(bytes + threadIdx.x, size_bytes);
  for (u32 index = 0; index < size_bytes; ++index) {
    payload[index] = byte_of(size_bytes, index);
  }
  const u32 offset = threadIdx.x * sizeof(bytes);
  const Rank next = next_in(window.team());
  verdict.expect(window.start_put(next, offset, payload) && window.team().fence());
  verdict.expect(handler.send(next, device::Span<const u8>(payload), offset));
}

void a_message_has_its_payload_and_follows_a_fence(const Job& job) {
  constexpr u32 kMessages = 5;
  constexpr u32 kStepBytes = 99;
  const auto window = Window<u8>::allocate(job.world, kMessages * 512);
  const std::span<u8> region = window.local();
  std::vector<std::vector<u8>> payloads(kMessages);
  std::vector<std::vector<u8>> put_before(kMessages);
  u32 handled = 0;
  const auto handler = job.runtime.on_request("payload", [&](RequestToken, Medium payload, u32 offset) {
    const std::span<const u8> bytes = payload.as<u8>();
    payloads.at(offset / 512).assign(bytes.begin(), bytes.end());
    put_before.at(offset / 512).assign(&region[offset], &region[offset + bytes.size()]);
    ++handled;
  });
  Fixture fixture(job);
  fixture.launch(send_payloads, {1, kMessages}, fixture.window(window), fixture.kernels().handler(handler),
                 kStepBytes);
  job.runtime.wait_until([&] { return handled == kMessages; });
  fixture.free();
  for (u32 message = 0; message < kMessages; ++message) {
    std::vector<u8> expected;
    while (expected.size() < message * kStepBytes) {
      expected.push_back(byte_of(message * kStepBytes, expected.size()));
    }
    expect_equal(payloads[message], expected, "a payload");
    expect_equal(put_before[message], expected, "the region as its handler saw it");
  }
}

// ---- Into a kernel that waits

// More than the queues of the tests hold.
constexpr u32 kBytes = 20001;

__global__ void receive(Verdict verdict, device::Window<u8> window, const u8* expected,
                        volatile int* started) {
  const cg::thread_block block = cg::this_thread_block();
  *started = 1;
  verdict.expect(window.team().signal(0).wait_at_least(block, 1));
  const device::Span<u8> region = window.local();
  for (u32 index = block.thread_rank(); index < region.size(); index += block.size()) {
    verdict.expect(region[index] == expected[index]);
  }
}

__global__ void send(Verdict verdict, device::Window<u8> window, Rank target, device::Span<const u8> source) {
  verdict.expect(
      window.put_signal(cg::this_thread_block(), target, 0, source, window.team().signal(0).add(1)));
}

// Each rank's region is to get the previous rank's bytes, which a kernel waits for and checks.
struct Delivery {
  explicit Delivery(const Job& job)
      : bytes(random_bytes(job, {job.rank}, kBytes)),
        source(bytes),
        expected(random_bytes(job, job.previous(), kBytes)),
        fixture(job),
        window(Window<u8>::register_memory(job.world, region.span())),
        handle(fixture.window(window)) {}

  // Returns once the kernel runs.
  void start_receiving() const {
    fixture.launch(receive, {1, 64}, handle, expected.data(), started.data());
    while (*static_cast<volatile int*>(started.data()) == 0) {
      std::this_thread::yield();
    }
  }

  std::vector<u8> bytes;
  Array<u8> source;
  Array<u8> expected;
  Array<u8> region{kBytes};
  Array<int> started{1, Memory::kPinned};
  Fixture fixture;
  Window<u8> window;
  device::Window<u8> handle;
};

// From host memory, which is then overwritten, from GPU memory, and by a layout.
void a_host_puts_into_a_running_kernel(const Job& job) {
  constexpr u32 kPart = kBytes / 3;
  Delivery delivery(job);
  const Kernels& kernels = delivery.fixture.kernels();
  delivery.start_receiving();
  job.world.barrier();
  const std::span<u8> first = std::span(delivery.bytes).first(kPart);
  kernels.put(delivery.window, {job.next(), 0}, first);
  std::fill(first.begin(), first.end(), 0);
  kernels.put(delivery.window, {job.next(), kPart}, delivery.source.span().subspan(kPart, kPart));
  const Layout halves = Layout::indexed({{1000, kPart - 1000}, {0, 1000}});
  kernels.put(delivery.window, {job.next(), 2 * kPart, halves},
              {std::span(delivery.bytes).last(kPart), halves}, delivery.fixture.team().signal(0).set(1));
  delivery.fixture.free();
}

// The first use of Weft's copy kernel must not be what loads it.
void the_first_strided_transfer_may_precede_a_signal(const Job& job) {
  Delivery delivery(job);
  delivery.start_receiving();
  job.world.barrier();
  for (const u32 first : {0, 1}) {
    const Layout every_other = Layout::strided((kBytes + 1 - first) / 2, 1, 2);
    delivery.window.put({job.next(), first, every_other},
                        {delivery.source.span().subspan(first), every_other});
  }
  delivery.window.quiet();
  delivery.fixture.kernels().notify(job.next(), delivery.fixture.team().signal(0).add(1));
  delivery.fixture.free();
}

// Rank 1's kernel gets its data while `block` holds up that rank's host, and all calls of the driver with it.
void check_while_blocked(const Job& job, const std::function<void(const Launcher&)>& block) {
  const Launcher other;
  Delivery delivery(job);
  if (job.rank == 1) {
    delivery.start_receiving();
  }
  job.world.barrier();
  if (job.rank == 0) {
    delivery.fixture.launch(send, {1, 64}, delivery.handle, {1}, delivery.source.in_kernel());
  } else if (job.rank == 1) {
    block(other);
  }
  other.synchronize();
  delivery.fixture.free();
}

__global__ void never_launched_before(Verdict) {}

void a_first_launch_may_wait_behind_a_kernel(const Job& job) {
  check_while_blocked(job, [](const Launcher& other) { other.launch(never_launched_before, {}); });
}

void a_free_may_wait_behind_a_kernel(const Job& job) {
  void* memory = nullptr;
  if (job.rank == 1) {
    check(cudaMalloc(&memory, 1), "cudaMalloc");
  }
  check_while_blocked(job, [&](const Launcher&) { check(cudaFree(memory), "cudaFree"); });
}

// ---- Graphs, and launches that block

// Passes the number of its launch around the ring.
__global__ void pass_on(Verdict verdict, device::Window<u64> window, u64* launches) {
  const device::Team team = window.team();
  const u64 launch = ++*launches;
  verdict.expect(window.put_value(next_in(team), launch, 100 + launch, team.signal(0).set(launch)));
  verdict.expect(team.signal(0).wait_at_least(launch) && window.local()[launch] == 100 + launch);
}

void a_graph_may_be_launched_again(const Job& job) {
  const Array<u64> region(4);
  const Array<u64> launches(1);
  Fixture fixture(job);
  const device::Window<u64> window = fixture.window(region);
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(fixture.stream(), cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
  fixture.launch(pass_on, {}, window, launches.data());
  // An order arrives, and is executed, during the capture.
  job.world.barrier();
  fixture.kernels().notify(job.next(), fixture.team().signal(1).add(1));
  fixture.kernels().quiet();
  job.world.barrier();
  check(cudaStreamEndCapture(fixture.stream(), &graph), "cudaStreamEndCapture");
  check(cudaGraphInstantiate(&executable, graph, 0), "cudaGraphInstantiate");
  for (int launch = 0; launch < 3; ++launch) {
    check(cudaGraphLaunch(executable, fixture.stream()), "cudaGraphLaunch");
  }
  fixture.free();
  check(cudaGraphExecDestroy(executable), "cudaGraphExecDestroy");
  check(cudaGraphDestroy(graph), "cudaGraphDestroy");
  expect_equal(region.read(), {0, 101, 102, 103}, "the region");
}

// ---- Targets that do nothing

// Rank 1 makes no call of Weft's, on its GPU or its host, until rank 0 has done with it.
__global__ void use_or_be_used(Verdict verdict, device::Window<u64> window, const volatile u64* own) {
  const device::Team team = window.team();
  if (team.rank().value == 0) {
    verdict.expect(window.fetch_add({1}, 1, 5) == 11 && window.get_value({1}, 2) == 12);
    verdict.expect(window.put_value({1}, 2, 22) && team.notify({1}, team.signal(0).set(1)) && team.quiet());
    verdict.expect(window.swap({1}, 0, 20) == 10);
  } else if (team.rank().value == 1) {
    while (*own != 20) {
    }
  }
}

void a_target_may_sit_in_a_synchronization(const Job& job) {
  const Array<u64> region({10, 11, 12});
  Fixture fixture(job);
  fixture.launch(use_or_be_used, {}, fixture.window(region), region.data());
  fixture.free();
  if (job.rank == 1) {
    expect_equal(region.read(), {20, 16, 22}, "the region");
  }
}

__global__ void put_to_rank_one(Verdict verdict, device::Window<u64> window) {
  verdict.expect(window.fetch_add({1}, 1, 5) == 11 && window.put_value({1}, 0, window.get_value({1}, 2)));
}

// Rank 1 sees no GPU.
void a_target_may_have_no_gpu(const Job& job) {
  std::vector<u64> region{10, 11, 12};
  const auto window = Window<u64>::register_memory(job.world, region);
  const Kernels kernels(job.world, {.signal_count = 1});
  const device::Window<u64> handle = kernels.window(window);
  if (job.rank == 0) {
    const Launcher launcher;
    launcher.launch(put_to_rank_one, {}, handle);
    launcher.synchronize();
    launcher.check_verdict();
  } else {
    expect_error([&] { kernels.team(); }, {"rank 1 is only a target"});
  }
  const device::Signal::Change change = device::Signal().add(1);
  expect_error([&] { kernels.notify({1}, change); }, {"rank 1 has no GPU, and so no signals"});
  kernels.free();
  window.free();
  if (job.rank == 1) {
    expect_equal(region, {12, 16, 12}, "the region");
  }
}

const Scenarios kHostScenarios{
    {"MessagesReachAnyRankOnce", messages_reach_any_rank_once},
    {"AMessageHasItsPayloadAndFollowsAFence", a_message_has_its_payload_and_follows_a_fence},
    {"AHostPutsIntoARunningKernel", a_host_puts_into_a_running_kernel},
    {"TheFirstStridedTransferMayPrecedeASignal", the_first_strided_transfer_may_precede_a_signal},
    {"AFirstLaunchMayWaitBehindAKernel", a_first_launch_may_wait_behind_a_kernel},
    {"AFreeMayWaitBehindAKernel", a_free_may_wait_behind_a_kernel},
    {"AGraphMayBeLaunchedAgain", a_graph_may_be_launched_again},
    {"ATargetMaySitInASynchronization", a_target_may_sit_in_a_synchronization},
    {"ATargetMayHaveNoGpu", a_target_may_have_no_gpu},
};

}  // namespace
}  // namespace weft::test::in_kernel
