#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace weft::gpusim {

// The addresses of device memory: one range that is mapped without access, so the CPU faults on any of them.
// The bytes themselves are mapped elsewhere.
class Arena {
 public:
  static constexpr std::size_t kBytes = std::size_t{64} << 30;

  Arena();

  static bool holds(std::uint64_t address);

  // Takes the lowest range that fits, so freed addresses soon come back. Unused addresses follow each range.
  std::uint64_t take(std::size_t size_bytes);
  void give_back(std::uint64_t base) { ends_.erase(base); }
  // Treats unused addresses as the host's until they are given back, one range at a time. False if any is
  // taken.
  bool lend(std::uint64_t base, std::size_t size_bytes);
  void end_loan();

 private:
  std::map<std::uint64_t, std::uint64_t> ends_;  // of the taken ranges, by base
};

}  // namespace weft::gpusim
