#include "tests/device/local_team.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "coll/gpu/arrangement.h"
#include "coll/gpu/faults.h"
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
      workspace_(*context_, ranks),
      last_calls_(ranks) {
  arguments_.layout = planner_.layout();
  arguments_.ranks = ranks;
  for (int rank = 0; rank < ranks; ++rank) {
    scratch_.push_back(checked(workspace_.take(arguments_.layout.size_bytes)));
    scratch_.back()->mailbox() = {};
    arguments_.scratch[rank] = device::as_pointer(scratch_.back()->memory.address);
    check(cudaMemset(arguments_.scratch[rank], 0, arguments_.layout.boxes_offset), "cudaMemset");
  }
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

void LocalTeam::launch(int rank, const std::byte* input, std::byte* output, std::size_t size_bytes,
                       Reduction reduction) {
  coll::Collective call = allreduce();
  call.input = Buffer::host(Bytes(input, size_bytes));
  call.output = Buffer::host(output, size_bytes);
  call.combination.reduction = reduction;
  arguments_.rank = rank;
  arguments_.bulletin = &scratch_[rank]->mailbox().bulletin;
  coll::gpu::KernelArguments& last = last_calls_[rank];
  last = coll::gpu::arrange(arguments_, call, plan(size_bytes), last.common[coll::gpu::kTicket] + 1);
  check(workspace_.kernels().launch(plan(size_bytes), last, scratch_[rank]->stream.get()));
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
  for (const auto& scratch : scratch_) {
    std::atomic_ref(scratch->mailbox().bulletin.absent_ranks)
        .store(~std::uint64_t{0}, std::memory_order_release);
  }
}

Status LocalTeam::take_fault(int rank) {
  return coll::gpu::take_fault(scratch_[rank]->mailbox().bulletin, last_calls_[rank]);
}

void LocalTeam::set_calls(std::uint32_t calls) {
  for (int rank = 0; rank < size(); ++rank) {
    check(cudaMemcpy(arguments_.scratch[rank] + offsetof(Control, calls), &calls, sizeof(calls),
                     cudaMemcpyDefault),
          "cudaMemcpy");
  }
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
}

bool LocalTeam::packets_are_wiped() const {
  const std::vector<std::byte> zeros(arguments_.layout.boxes_offset - sizeof(Control));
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

coll::gpu::Limits default_limits(std::optional<coll::gpu::Algorithm> forced) {
  coll::gpu::Limits limits = coll::gpu::Limits::from(Settings());
  limits.forced = forced;
  return limits;
}

}  // namespace weft::test
