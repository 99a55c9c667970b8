#include "tests/tools/made_up_machine.h"

#include <array>
#include <cstdio>

namespace weft::test {
namespace {

// In words of 32 bits, the highest first.
std::string mask_of(const CpuSet& members) {
  std::vector<unsigned> words;
  for (const int member : members) {
    words.resize(std::max<std::size_t>(words.size(), member / 32 + 1));
    words[member / 32] |= 1U << (member % 32);
  }
  std::string text;
  for (auto word = words.rbegin(); word != words.rend(); ++word) {
    std::array<char, 16> digits{};
    std::snprintf(digits.data(), digits.size(), "0x%08x", *word);
    text += concat(text.empty() ? "" : ",", digits.data());
  }
  return text;
}

std::string attribute(const char* name, const std::string& value) {
  return concat(' ', name, "=\"", value, '"');
}

std::string object(const char* type, const std::string& attributes, const std::string& children = {}) {
  return concat("<object", attribute("type", type), attributes, ">\n", children, "</object>\n");
}

std::string place(int number, const CpuSet& cpus, const CpuSet& numa_nodes) {
  return attribute("os_index", concat(number)) + attribute("cpuset", mask_of(cpus)) +
         attribute("complete_cpuset", mask_of(cpus)) + attribute("nodeset", mask_of(numa_nodes)) +
         attribute("complete_nodeset", mask_of(numa_nodes));
}

std::string pci(const std::string& bus, const char* device_class) {
  return attribute("pci_busid", concat("0000:", bus, ":00.0")) +
         attribute("pci_type", concat(device_class, " [0000:0000] [0000:0000] 00"));
}

struct Card {
  const char* name;
  const char* port_state;
  const char* local_identifier;
};

std::string switch_with(int gpu, const Card& card) {
  const auto fact = [](const char* name, const char* value) {
    return concat("<info", attribute("name", name), attribute("value", value), "/>\n");
  };
  const std::string driver =
      object("OSDev", attribute("name", card.name) + attribute("osdev_type", "3"),
             fact("Port1State", card.port_state) + fact("Port1LID", card.local_identifier));
  return object("Bridge",
                attribute("bridge_type", "1-1") + attribute("bridge_pci", "0000:[01-ff]") +
                    pci(concat('a', gpu), "0604"),
                object("PCIDev", pci(concat('0', gpu), "0302")) +
                    object("PCIDev", pci(concat('b', gpu), "0207"), driver));
}

std::string host_bridge(const std::string& switches) {
  return object("Bridge", attribute("bridge_type", "0-1") + attribute("bridge_pci", "0000:[00-ff]"),
                switches);
}

std::string package(int number, const CpuSet& cpus, const std::string& bridges) {
  const std::string here = place(number, cpus, {number});
  std::string children = object("NUMANode", here + attribute("local_memory", "17179869184"));
  for (const int cpu : cpus) {
    children += object("Core", place(cpu, {cpu}, {number}), object("PU", place(cpu, {cpu}, {number})));
  }
  return object("Package", here, children + bridges);
}

}  // namespace

std::string two_package_machine(const CpuSet& first_package, const CpuSet& second_package) {
  const std::string first_bridges =
      host_bridge(switch_with(3, {"mlx5_0", "4", "0x5"}) + switch_with(4, {"mlx5_1", "1", "0xffff"}));
  const std::string second_bridges = host_bridge(switch_with(1, {"mlx5_2", "4", "0x6"})) +
                                     host_bridge(switch_with(2, {"mlx5_3", "4", "0x0"}));
  CpuSet all = first_package;
  all.insert(all.end(), second_package.begin(), second_package.end());
  return "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n" +
         object("Machine", place(0, all, {0, 1}),
                package(0, first_package, first_bridges) + package(1, second_package, second_bridges)) +
         "</topology>\n";
}

}  // namespace weft::test
