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

  // Checks that block's arguments.
  View block(int index, const Staging& staging) const;

 private:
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
