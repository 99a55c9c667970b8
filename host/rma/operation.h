#pragma once

#include <array>
#include <optional>

#include "host/base/intrusive_list.h"
#include "host/engine/completion.h"
#include "host/rma/messages.h"

namespace weft::rma {

class Link;
class Outbox;

// What an origin does at a rank that it cannot map. Its Outbox owns and reuses it. As a ListNode it is among
// its link's unfinished operations, and as a Completion it counts its own parts.
struct Operation final : ListNode, Completion {
  enum class Kind : std::uint8_t { kByMessages, kByNetwork, kNetworkFlush, kCommand };

  struct Details {
    Kind kind = Kind::kCommand;
    bool waits_for_earlier = false;  // for those of its link, and it holds up the queue meanwhile
    bool by_offer = false;
    std::uint32_t orderings = 0;
    Link* link = nullptr;
    std::uint64_t number = 0;  // within its link
    Completion* caller = nullptr;
    Command command;
    Access access;
    std::array<LayoutPtr, 3> layouts;  // keeps those of the access alive

    std::optional<std::uint32_t> layout_slot;
    std::size_t position = 0;    // what has been sent
    std::size_t open_parts = 1;  // the first is the sending itself
    std::size_t open_answers = 0;
    bool is_gathering = false;  // the operand of the next part, from a GPU
    std::uint8_t open_copies = 0;
    Status failure;

    // But for the command and the access, which are long and which their users set.
    void clear() {
      waits_for_earlier = by_offer = is_gathering = false;
      link = nullptr;
      caller = nullptr;
      layouts = {};
      layout_slot.reset();
      position = open_answers = 0;
      open_parts = 1;
      access.effect.notice = {};
    }
  };

  // An offer that was declined has not failed yet: the target's refusal gives the cause.
  struct Offered final : Completion {
    explicit Offered(Operation& its_operation) : operation(its_operation) {}
    void complete(Status status) override;

    Operation& operation;
  };
  struct Gathered final : Completion {
    explicit Gathered(Operation& its_operation) : operation(its_operation) {}
    void complete(Status status) override;

    Operation& operation;
  };

  Operation(Outbox& owner, std::uint32_t index) : outbox(owner), ticket(index) {}

  void complete(Status status) override;

  Outbox& outbox;
  const std::uint32_t ticket;
  Operation* next = nullptr;  // in the queue, or among the spare ones
  Details details;
  Offered offered{*this};
  Gathered gathered{*this};
  std::array<std::byte, 2 * kMostElementBytes> small_operand{};
};

}  // namespace weft::rma
