#include "tests/support/memory_choice.h"

#include "host/base/split.h"

namespace weft::test {
namespace {

constexpr std::string_view kOption = "--memory=";

MemoryKind chosen_send_memory = MemoryKind::kHost;
MemoryKind chosen_receive_memory = MemoryKind::kHost;
bool has_chosen_a_gpu = false;

}  // namespace

std::string take_memory_option(int& argc, char** argv) {
  return std::string_view(argv[argc - 1]).starts_with(kOption) ? argv[--argc] + kOption.size() : "host:host";
}

void choose_memory(const std::string& option, int rank) {
  const std::vector<std::string> pairs = split_at(option, ',');
  for (const std::string& pair : pairs) {
    has_chosen_a_gpu |= pair != "host:host";
  }
  const std::string mine = pairs.empty() ? "" : pairs[rank % pairs.size()];
  chosen_send_memory = memory_kind_named(mine.substr(0, mine.find(':')));
  chosen_receive_memory = memory_kind_named(mine.substr(mine.find(':') + 1));
  place_on_gpu(rank);
}

MemoryKind send_memory() {
  return chosen_send_memory;
}

MemoryKind receive_memory() {
  return chosen_receive_memory;
}

bool any_rank_uses_a_gpu() {
  return has_chosen_a_gpu;
}

}  // namespace weft::test
