#include "tools/mpiexec/seating.h"

#include <cstdlib>

#include "host/base/join.h"
#include "host/topology/gpu_placement.h"
#include "host/topology/placement.h"

namespace weft::launcher {
namespace {

std::vector<CpuSet> plain_shares(int rank_count) {
  Result<std::vector<CpuSet>> shares = share_cpus(allowed_cpus(), rank_count);
  if (!shares.ok()) {
    report(shares.status().within("ranks are not bound to CPUs").message());
    return {};
  }
  return *shares;
}

std::vector<CpuSet> shares_near_gpus(const Machine& machine, std::span<const Gpu> gpus, int rank_count) {
  Result<std::vector<CpuSet>> shares = share_cpus_near_gpus(machine, gpus, rank_count);
  if (shares.ok()) {
    return *shares;
  }
  // With one NUMA node nothing is lost.
  if (machine.numa_nodes.size() > 1) {
    report(shares.status().within("ranks are not bound near their GPUs").message());
  }
  return plain_shares(rank_count);
}

Machine machine_or_nothing() {
  Result<Machine> machine = read_machine(allowed_cpus());
  if (!machine.ok()) {
    report(machine.status().within("ranks are not placed near their GPUs").message());
    return {};
  }
  return *machine;
}

std::string visible_gpus(std::span<const Gpu> gpus, const Gpu& own, bool hide_others) {
  std::string variable = "CUDA_VISIBLE_DEVICES=" + own.uuid;
  for (const Gpu& gpu : gpus) {
    if (&gpu != &own && !hide_others) {
      variable += ',' + gpu.uuid;
    }
  }
  return variable;
}

// UCX weighs a card's distance from the GPU only if the program has chosen that before MPI_Init.
void name_near_cards(const Machine& machine, const Gpu& gpu, Environment& variables) {
  const bool user_has_chosen = std::getenv("UCX_NET_DEVICES") != nullptr || std::getenv("UCX_TLS") != nullptr;
  const std::vector<std::string> ports = nearest_ports(machine, gpu.bus_id);
  if (!user_has_chosen && !ports.empty()) {
    // The loopback device is for a UCX that cannot drive the cards.
    variables.push_back(concat("UCX_NET_DEVICES=", join(ports, ","), ",lo"));
  }
}

}  // namespace

std::vector<Seat> plan_seats(const Options& options) {
  const int rank_count = options.rank_count();
  const std::span<const Gpu> gpus = options.gpus;
  std::vector<Seat> seats(rank_count);
  const Machine machine = gpus.empty() ? Machine() : machine_or_nothing();
  for (int rank = 0; rank < rank_count && !gpus.empty(); ++rank) {
    const Gpu& own = gpus[gpu_of_rank(rank, rank_count, static_cast<int>(gpus.size()))];
    seats[rank].variables.push_back(visible_gpus(gpus, own, options.hide_other_gpus));
    name_near_cards(machine, own, seats[rank].variables);
  }
  if (options.bind) {
    std::vector<CpuSet> shares =
        gpus.empty() ? plain_shares(rank_count) : shares_near_gpus(machine, gpus, rank_count);
    for (std::size_t rank = 0; rank < shares.size(); ++rank) {
      seats[rank].cpus = std::move(shares[rank]);
    }
  }
  return seats;
}

}  // namespace weft::launcher
