// Transfers that the network makes from and to the kernels' memory. They need the simulator's counters, and
// its mode that reorders a network card's writes.

#include <cooperative_groups.h>

#include "tests/gpusim/counters.h"
#include "tests/in_kernel/scenario.h"
#include "weft/device.cuh"

namespace weft::test::in_kernel {
namespace {

constexpr u32 kNetworkWords = 8192;
constexpr u32 kNetworkPieces = 4;

// The kernel looks at the data itself, since only a running kernel can miss a write.
__global__ void put_and_get_by_network(Verdict verdict, device::Window<u64> window, u64* sent, u64* fetched) {
  constexpr u32 kPieceWords = kNetworkWords / kNetworkPieces;
  const device::Team team = window.team();
  for (u32 index = 0; index < kNetworkWords; ++index) {
    sent[index] = 1 + team.rank().value * kNetworkWords + index;
  }
  verdict.expect(team.barrier(cooperative_groups::this_thread_block()));
  for (u32 piece = 0; piece < kNetworkPieces; ++piece) {
    const u32 first = piece * kPieceWords;
    verdict.expect(
        window.start_put_signal(next_in(team), first, {sent + first, kPieceWords}, team.signal(0).add(1)));
    verdict.expect(team.signal(0).wait_at_least(piece + 1));
    for (u32 index = first; index < first + kPieceWords; ++index) {
      verdict.expect(window.local()[index] == 1 + previous_in(team).value * kNetworkWords + index);
    }
  }
  verdict.expect(team.barrier(cooperative_groups::this_thread_block()));
  verdict.expect(window.get(next_in(team), 0, {fetched, kNetworkWords}));
  for (u32 index = 0; index < kNetworkWords; ++index) {
    verdict.expect(fetched[index] == sent[index]);
  }
}

void large_transfers_take_the_network(const Job& job) {
  const Array<u64> region(kNetworkWords);
  const Array<u64> sent(kNetworkWords);
  const Array<u64> fetched(kNetworkWords);
  Fixture fixture(job);
  const device::Window<u64> window = fixture.window(region);
  const gpusim::Counters before = gpusim::read_counters().value();
  fixture.launch(put_and_get_by_network, {}, window, sent.data(), fetched.data());
  fixture.complete();
  const gpusim::Counters after = gpusim::read_counters().value();
  const u64 queued_bytes = after.kernel_writes.host - before.kernel_writes.host;
  expect(queued_bytes < kNetworkWords * sizeof(u64) / kNetworkPieces, queued_bytes, " bytes took the queue");
  expect(after.late_rdma_writes > before.late_rdma_writes, "no write of the network's was held back");
  expect(after.rdma_flushes > before.rdma_flushes, "the network's writes were never flushed");
  fixture.free();
}

const Scenarios kNetworkScenarios{
    {"LargeTransfersTakeTheNetwork", large_transfers_take_the_network},
};

}  // namespace
}  // namespace weft::test::in_kernel
