#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "tests/gpusim/ordering/block_order.h"

namespace weft::gpusim {

// Checks and records one instruction's accesses to global memory. No other kernel makes any while it lives.
class RaceCheck {
 public:
  // Up to 8 aligned bytes that a lane reads or writes as one.
  struct Piece {
    std::uint64_t memory;
    std::uint64_t offset;
    std::size_t size_bytes;
    std::uint64_t value;
  };

  // Thrown with the end of a sentence about the access.
  struct Race {
    std::string what;
  };

  RaceCheck(BlockOrder& block, std::uint32_t warp, const Instruction& instruction);

  void read(const Piece& piece);
  void write(const Piece& piece, std::uint64_t old_value);
  void update(const Piece& piece, std::uint64_t old_value);

 private:
  // The part of a piece in one word.
  struct Word {
    Cell& cell;
    std::uint32_t bytes;  // as in a Stamp
    std::uint32_t bits;
    std::uint32_t value;
    std::uint32_t old_value;
  };

  // Where a value that was read came from: a message, the host, or either.
  struct Origin {
    std::uint32_t message = 0;
    bool may_be_host = false;

    bool operator==(const Origin&) const = default;
  };

  template <class Visitor>
  void for_each_word(const Piece& piece, std::uint64_t old_value, Visitor visit);

  Origin check_read(const Word& word);
  void check_write(const Word& word);
  void record(Stamp& stamp, const Word& word) const;
  void record_write(const Word& word, std::uint32_t message) const;

  bool is_known(const Stamp& earlier, bool is_write);
  bool is_morally_strong(const Stamp& earlier) const;
  void require_order(const Stamp& earlier, bool is_write, const Word& word);
  void require_alias_fence(const Stamp& earlier, bool is_write) const;
  void report(const Stamp& earlier, bool is_write, std::string_view before, std::string_view after) const;

  Message message_of(Origin origin);
  void receive(Origin origin);
  std::uint32_t own_message();
  std::uint32_t continue_message(Origin origin);

  BlockOrder& block_;
  BlockOrder::WarpOrder& warp_;
  History& history_;
  std::lock_guard<History> lock_;
  int card_;
  Reach reach_;
  bool is_noncoherent_;
  bool is_multicast_;
  LogicalTime time_;

  // Most lanes find what the one before them found.
  Stamp last_known_{};
  std::optional<Origin> last_received_;
  std::optional<Origin> last_continued_;
  std::uint32_t last_continuation_ = 0;
};

}  // namespace weft::gpusim
