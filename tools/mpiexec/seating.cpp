#include "tools/mpiexec/seating.h"

#include <cstdlib>

#include "host/base/join.h"
#include "host/topology/gpu_placement.h"
#include "host/topology/placement.h"
#include "tools/mpiexec/binding.h"

namespace weft::launcher {
namespace {

using Notes = std::vector<Status>;

std::vector<CpuSet> plain_shares(int rank_count, Notes& notes) {
  Result<std::vector<CpuSet>> shares = share_cpus(allowed_cpus(), rank_count);
  if (!shares.ok()) {
    notes.push_back(shares.status().within("ranks are not bound to CPUs"));
    return {};
  }
  return *shares;
}

std::vector<CpuSet> shares_near_gpus(const Machine& machine, std::span<const Gpu> gpus, int rank_count,
                                     Notes& notes) {
  Result<std::vector<CpuSet>> shares = share_cpus_near_gpus(machine, gpus, rank_count);
  if (shares.ok()) {
    return *shares;
  }
  // With one NUMA node nothing is lost.
  if (machine.numa_nodes.size() > 1) {
    notes.push_back(shares.status().within("ranks are not bound near their GPUs"));
  }
  return plain_shares(rank_count, notes);
}

std::vector<CpuSet> choose_cpus(const Options& options, const Machine& machine, int rank_count,
                                Notes& notes) {
  std::vector<CpuSet> shares = options.gpus.empty()
                                   ? plain_shares(rank_count, notes)
                                   : shares_near_gpus(machine, options.gpus, rank_count, notes);
  if (!options.placement.bound_to) {
    return shares;
  }
  Result<std::vector<CpuSet>> units = bind_to_units(machine, options.placement, shares, rank_count);
  if (!units.ok()) {
    notes.push_back(units.status().within("ranks are not bound as asked"));
    return shares;
  }
  return *units;
}

Machine machine_or_nothing(Notes& notes) {
  Result<Machine> machine = read_machine(allowed_cpus());
  if (!machine.ok()) {
    notes.push_back(machine.status().within("ranks are placed without knowing the machine"));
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

std::vector<Seat> plan_seats(const Options& options, int rank_count, bool gives_notes) {
  Notes notes;
  const std::span<const Gpu> gpus = options.gpus;
  std::vector<Seat> seats(rank_count);
  const Machine machine = gpus.empty() && !options.placement.bound_to ? Machine() : machine_or_nothing(notes);
  for (int rank = 0; rank < rank_count && !gpus.empty(); ++rank) {
    const Gpu& own = gpus[gpu_of_rank(rank, rank_count, static_cast<int>(gpus.size()))];
    seats[rank].variables.push_back(visible_gpus(gpus, own, options.hide_other_gpus));
    name_near_cards(machine, own, seats[rank].variables);
  }
  if (options.placement.binds) {
    std::vector<CpuSet> shares = choose_cpus(options, machine, rank_count, notes);
    for (std::size_t rank = 0; rank < shares.size(); ++rank) {
      seats[rank].cpus = std::move(shares[rank]);
    }
  }
  if (gives_notes) {
    for (const Status& note : notes) {
      report(note.message());
    }
  }
  return seats;
}

void take_cpus(const Seat& seat, int rank) {
  if (const Status bound = seat.cpus.empty() ? Status() : bind_to(seat.cpus); !bound.ok()) {
    report(bound.within(concat("rank ", rank, " is not bound to CPUs")).message());
  }
}

}  // namespace weft::launcher
