#pragma once

#include "tests/gpusim/driver/context.h"
#include "tests/gpusim/interpreter/launch.h"

namespace weft::gpusim {

// One running kernel's share of its card.
class Tenancy final : public Card {
 public:
  Tenancy(const Context& /*context*/, const Launch& launch);

  bool admit_block() override;
  void retire_block() override { ++room_; }
  void note_progress() override {}
  void note_waiting(const std::function<std::uint64_t()>& /*fingerprint*/) override {}

 private:
  int room_;
};

}  // namespace weft::gpusim
