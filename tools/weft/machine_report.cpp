#include "tools/weft/machine_report.h"

#include "device/inventory.h"
#include "host/base/join.h"
#include "host/topology/gpu_placement.h"
#include "tools/weft/table.h"

namespace weft::tools {
namespace {

std::string gibibytes(std::uint64_t size_bytes) {
  constexpr std::uint64_t kGibibyte = 1 << 30;
  return concat((size_bytes + kGibibyte / 2) / kGibibyte, " GiB");
}

std::string or_else(const std::string& text, const char* otherwise) {
  return text.empty() ? otherwise : text;
}

std::string list_of(const std::vector<int>& numbers) {
  std::vector<std::string> words;
  words.reserve(numbers.size());
  for (const int number : numbers) {
    words.push_back(concat(number));
  }
  return or_else(join(words, ","), "none");
}

const char* name_of(Distance distance) {
  switch (distance) {
    case Distance::kSameSwitch:
      return "same PCIe switch";
    case Distance::kSameHostBridge:
      return "same host bridge";
    case Distance::kSameCpus:
      return "same CPUs";
    case Distance::kFar:
      return "far";
    case Distance::kUnknown:
      break;
  }
  return "unknown";
}

std::string kind_of(const NetworkCard& card) {
  if (card.kind == NetworkCard::Kind::kSockets) {
    return "sockets";
  }
  return concat(card.kind == NetworkCard::Kind::kInfiniBand ? "InfiniBand" : "RDMA over Ethernet",
                ", active ports: ", list_of(card.active_ports));
}

std::string nearness(const Machine& machine, const std::string& bus_id) {
  const CpuSet cpus = machine.cpus_near(bus_id);
  return cpus.empty() ? "place unknown" : concat("near CPUs ", describe(cpus));
}

void print_host(const Machine& machine) {
  Table rows;
  for (const Domain& package : machine.packages) {
    rows.push_back({concat("package ", package.number), "CPUs " + describe(package.cpus)});
  }
  for (const Domain& node : machine.numa_nodes) {
    rows.push_back({concat("NUMA node ", node.number), "CPUs " + or_else(describe(node.cpus), "none"),
                    gibibytes(node.memory_bytes)});
  }
  rows.push_back({"allowed here", "CPUs " + describe(machine.allowed.cpus)});
  print("\nProcessors\n");
  print_table(rows);
}

void print_cards(const Machine& machine) {
  Table rows;
  for (const NetworkCard& card : machine.cards) {
    rows.push_back(
        {card.name, or_else(card.bus_id, "not on PCI"), nearness(machine, card.bus_id), kind_of(card)});
  }
  print("\nNetwork cards\n");
  print_table(rows.empty() ? Table{{"none is known"}} : rows);
}

void print_gpu(const Machine& machine, int number, const Gpu& gpu) {
  std::vector<std::string> distances;
  for (const NetworkCard& card : machine.cards) {
    if (!card.active_ports.empty()) {
      distances.push_back(concat(card.name, " (", name_of(machine.distance(gpu.bus_id, card.bus_id)), ')'));
    }
  }
  print(concat("\nGPU ", number, ": ", gpu.name, ", ", gibibytes(gpu.memory_bytes), '\n'));
  print_table(
      {{"UUID", gpu.uuid},
       {"bus id", concat(gpu.bus_id, ", ", nearness(machine, gpu.bus_id))},
       {"peer access to GPUs", list_of(gpu.peers)},
       {"RDMA cards", or_else(join(distances, ", "), "none")},
       {"ports for its ranks", or_else(join(nearest_ports(machine, gpu.bus_id), ","), "UCX chooses")}});
}

}  // namespace

void print_machine() {
  Result<Machine> read = read_machine(allowed_cpus());
  if (!read.ok()) {
    report(read.status().message());
  }
  const Machine machine = read.ok() ? *read : Machine{.allowed = {.cpus = allowed_cpus()}};
  print_host(machine);
  print_cards(machine);

  Result<std::vector<Gpu>> gpus = device::list_gpus();
  if (!gpus.ok()) {
    print(concat("\nGPUs\n  none: ", gpus.status().message(), '\n'));
    return;
  }
  int number = 0;
  for (const Gpu& gpu : *gpus) {
    print_gpu(machine, number++, gpu);
  }
}

}  // namespace weft::tools
