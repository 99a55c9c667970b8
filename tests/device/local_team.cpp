#include "tests/device/local_team.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "host/settings/settings.h"
#include "tests/device/expect.h"

namespace weft::test {
namespace {

using coll::gpu::Control;

constexpr std::chrono::seconds kTimeLimit{30};

std::unique_ptr<device::Context> adopt_current_context(const device::Driver& driver) {
  CUcontext handle = nullptr;
  check(driver.call(&device::Driver::ctx_get_current, &handle));
  return checked(device::Context::adopt(driver, handle));
}

}  // namespace

LocalTeam::LocalTeam(int ranks, const coll::gpu::Limits& limits)
    : driver_(device::Driver::open()),
      context_(adopt_current_context(*driver_)),
      planner_(limits, ranks, context_->multiprocessors() / ranks),
      workspace_(*context_, ranks) {
  arguments_.layout = planner_.layout();
  arguments_.ranks = ranks;
  for (int rank = 0; rank < ranks; ++rank) {
    scratch_.push_back(checked(workspace_.take(arguments_.layout.size_bytes)));
    scratch_.back()->mailbox() = {};
    arguments_.scratch[rank] = device::as_pointer(scratch_.back()->memory.get());
    check(cudaMemset(arguments_.scratch[rank], 0, arguments_.layout.inbox_offset), "cudaMemset");
  }
  arguments_.abort = &scratch_[0]->mailbox().abort;
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

void LocalTeam::launch(int rank, const std::byte* input, std::byte* output, std::size_t size_bytes,
                       Reduction reduction) {
  arguments_.rank = rank;
  arguments_.input = input;
  arguments_.output = output;
  arguments_.size_bytes = size_bytes;
  arguments_.reduction = reduction;
  const coll::gpu::Plan whole = plan(size_bytes);
  check(
      workspace_.kernels().launch_allreduce(whole, arguments_, 0, whole.steps, scratch_[rank]->stream.get()));
}

void LocalTeam::wait() {
  const auto deadline = std::chrono::steady_clock::now() + kTimeLimit;
  for (const auto& scratch : scratch_) {
    CUresult outcome = CUDA_ERROR_NOT_READY;
    while ((outcome = driver_->stream_query(scratch->stream.get())) == CUDA_ERROR_NOT_READY) {
      if (std::chrono::steady_clock::now() > deadline) {
        abort();
        expect(false, "the kernels of ", size(), " ranks did not end");
      }
      std::this_thread::yield();
    }
    check(driver_->check(outcome, "a kernel"));
  }
}

void LocalTeam::abort() {
  std::atomic_ref(scratch_[0]->mailbox().abort).store(1, std::memory_order_relaxed);
}

void LocalTeam::set_one_shot_calls(std::uint32_t calls) {
  const std::vector<std::uint32_t> counters(coll::gpu::kMaxBlocks, calls);
  for (int rank = 0; rank < size(); ++rank) {
    check(cudaMemcpy(arguments_.scratch[rank] + offsetof(Control, one_shot_calls), counters.data(),
                     sizeof(Control::one_shot_calls), cudaMemcpyDefault),
          "cudaMemcpy");
  }
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

bool LocalTeam::packets_are_wiped() const {
  const std::vector<std::byte> zeros(arguments_.layout.inbox_offset - sizeof(Control));
  std::vector<std::byte> packets(zeros.size());
  return std::all_of(arguments_.scratch, arguments_.scratch + size(), [&](const std::byte* scratch) {
    check(cudaMemcpy(packets.data(), scratch + sizeof(Control), packets.size(), cudaMemcpyDefault),
          "cudaMemcpy");
    return packets == zeros;
  });
}

void start_cuda_for_local_teams() {
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", 1);
  check(cudaSetDevice(0), "cudaSetDevice");
  check(cudaFree(nullptr), "cudaFree");
}

coll::gpu::Limits default_limits() {
  return coll::gpu::Limits::from(Settings());
}

}  // namespace weft::test
