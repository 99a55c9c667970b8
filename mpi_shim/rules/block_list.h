#pragma once

#include "mpi_shim/rules/collectives.h"
#include "mpi_shim/rules/staging.h"

namespace weft::mpi {

// The arguments that cut one buffer of a collective into blocks. Blocks keep their layouts, so data with gaps
// needs no packed copy.
class BlockList {
 public:
  struct Names {
    BufferNames buffer;  // its count is the array's
    const char* displacements;
  };

  // Blocks of `count` elements, which follow each other or are all the first.
  static BlockList equal(const void* address, Integer count, DatatypeHandle datatype,
                         const BufferNames& names, bool follow);
  // Displacements count extents.
  static BlockList varying(const void* address, Integers counts, Integers displacements,
                           DatatypeHandle datatype, const Names& names);
  // Displacements count bytes.
  static BlockList typed(const void* address, Integers counts, Integers displacements, Datatypes datatypes,
                         const Names& names);

  bool has_a_type_per_block() const { return form_ == Form::kTyped; }
  // Checks that block's arguments.
  [[gnu::always_inline]] View block(int index, const Staging& staging) const {
    const std::size_t unit_bytes = form_ == Form::kVarying && is_complete() ? dense_bytes_of(datatype_) : 0;
    if (unit_bytes != 0) [[likely]] {
      const Integer count = counts_[index];
      if (Integer offset = 0;
          count > 0 &&
          !__builtin_mul_overflow(displacements_[index], static_cast<Integer>(unit_bytes), &offset)) {
        return staging.view(displace(address_, offset), count, datatype_, names_.buffer);
      }
    }
    return any_block(index, staging);
  }

 private:
  bool is_complete() const {
    return address_ != nullptr && address_ != in_place() && counts_.elements != nullptr &&
           displacements_.elements != nullptr;
  }
  View any_block(int index, const Staging& staging) const;

  enum class Form : std::uint8_t { kRepeated, kFollowing, kVarying, kTyped };

  BlockList(Form form, const void* address, const Names& names)
      : form_(form), address_(address), names_(names) {}

  Form form_;
  const void* address_;
  Names names_;
  Integer count_ = 0;
  DatatypeHandle datatype_;
  Integers counts_{};
  Integers displacements_{};
  Datatypes datatypes_{};
};

inline constexpr BlockList::Names kGatheredBlocks{{"recvbuf", "recvcounts", "recvtype"}, "displs"};
inline constexpr BlockList::Names kScatteredBlocks{{"sendbuf", "sendcounts", "sendtype"}, "displs"};
inline constexpr BlockList::Names kSentBlocks{{"sendbuf", "sendcounts", "sendtype"}, "sdispls"};
inline constexpr BlockList::Names kReceivedBlocks{{"recvbuf", "recvcounts", "recvtype"}, "rdispls"};
inline constexpr BlockList::Names kSentTypedBlocks{{"sendbuf", "sendcounts", "sendtypes"}, "sdispls"};
inline constexpr BlockList::Names kReceivedTypedBlocks{{"recvbuf", "recvcounts", "recvtypes"}, "rdispls"};

}  // namespace weft::mpi
