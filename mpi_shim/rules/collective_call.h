#pragma once

#include "mpi_shim/rules/collectives.h"
#include "mpi_shim/rules/staging.h"

namespace weft::mpi {

// What a collective uses until it has ended.
struct Holdings {
  Holdings() = default;
  Holdings(Holdings&&) = default;
  Holdings& operator=(Holdings&&) = default;
  [[gnu::always_inline]] ~Holdings() = default;

  Staging staging;
  std::unique_ptr<coll::Blocks> owned_blocks;
  std::unique_ptr<UserOperator> user_operator;
};

// One call while its rule checks the arguments. A rule looks at none that the standard says are ignored.
class CollectiveCall : public coll::Collective, public Holdings {
 public:
  // An initializer for the base would clear it with a string instruction, which is slow to start.
  [[gnu::always_inline]] CollectiveCall(coll::Collective::Kind what, CommHandle comm, const Style& style)
      : comm_(comm), on_(communicator(comm)), style_(style) {
    kind = what;
    staging.set_on_stream(style.is_on_stream);
  }

  // In the local group.
  int rank() const { return on_.team->rank(); }
  int local_size() const { return on_.team->size(); }
  // The ranks that have a block in a buffer: those of the remote group, if there is one.
  int partners() const { return on_.channel().size(); }
  bool is_inter() const { return on_.is_inter(); }
  // Between groups it is no more than a bad address.
  bool is_in_place(const void* address) const { return address == in_place() && !is_inter(); }

  void set_root(Integer given) {
    if (given < 0 || given >= partners()) [[unlikely]] {
      set_special_root(given);
    } else {
      root = static_cast<int>(given);
    }
  }
  bool is_root() const { return root == (is_inter() ? coll::Bridge::kThisProcess : rank()); }
  // Whether it sends to the root, or receives from it. Within a group the root does too.
  bool is_member() const { return root >= 0; }

  coll::Blocks& make_blocks() {
    std::unique_ptr<coll::Blocks>& spare = process().spare_blocks;
    owned_blocks = spare != nullptr ? std::move(spare) : std::make_unique<coll::Blocks>();
    blocks = owned_blocks.get();
    return *owned_blocks;
  }

  [[gnu::always_inline]] void finish() {
    coll::Team* team = on_.team;
    if (is_inter()) [[unlikely]] {
      on_.bridge->address(*this);
      team = &on_.bridge->whole();
    }
    if (style_.request != nullptr) {
      hand_out(*team);
      return;
    }
    if (style_.is_on_stream) [[unlikely]] {
      queue_on_stream(*team);
      return;
    }
    check(team->run(*this));
    staging.deliver();
    if (owned_blocks != nullptr) {
      owned_blocks->clear();
      process().spare_blocks = std::move(owned_blocks);
    }
  }

  // For a reduce-scatter in place.
  void check_shares_can_move(std::span<const std::size_t> offsets) const;

 protected:
  // The output is a part of the input, and would overwrite others' shares while they are being read.
  void move_output_aside(std::size_t own_share_offset);

 private:
  void set_special_root(Integer given);
  void hand_out(coll::Team& team);
  void queue_on_stream(coll::Team& team);

  CommHandle comm_;
  const Communicator& on_;
  const Style& style_;
  std::byte* final_place_ = nullptr;  // to which a stream copies the output afterwards
};

// For the block that a rank sends to itself.
void check_own_block(std::size_t sent_bytes, std::size_t room_bytes, bool may_be_shorter);

}  // namespace weft::mpi
