#include "host/observe/counter_table.h"

#include <array>
#include <cstdio>

#include "host/base/text.h"

namespace weft {
namespace {

// Each line names its rank, since the lines of several ranks may be mixed.
std::string line(const std::string& rank, const std::string& peer, const char* protocol,
                 const std::string& operations, const std::string& bytes) {
  std::array<char, 128> text{};
  std::snprintf(text.data(), text.size(), "\n%6s %6s  %-18s %12s %16s", rank.c_str(), peer.c_str(), protocol,
                operations.c_str(), bytes.c_str());
  return text.data();
}

}  // namespace

std::vector<CounterRow> counter_rows(const Recorder& recorder, const Group& group) {
  std::vector<CounterRow> rows;
  for (int rank = 0; rank < group.size(); ++rank) {
    const std::size_t slot = index_of(group[rank]);
    for (std::size_t protocol = 0; slot < recorder.tallies().size() && protocol < kProtocolCount;
         ++protocol) {
      if (const Tally& tally = recorder.tallies()[slot][protocol]; tally.operations != 0) {
        rows.push_back({rank, static_cast<Protocol>(protocol), tally});
      }
    }
  }
  return rows;
}

std::string counter_table(int own_rank, const std::vector<CounterRow>& rows) {
  std::string table =
      concat("counters of rank ", own_rank, line("rank", "peer", "protocol", "operations", "bytes"));
  for (const CounterRow& row : rows) {
    table += line(concat(own_rank), concat(row.rank), name_of(row.protocol), concat(row.tally.operations),
                  concat(row.tally.bytes));
  }
  return table;
}

}  // namespace weft
