#include "mpi_shim/abi/fortran/marshal.h"

#include <climits>

#include "mpi_shim/rules/entry_guards.h"
#include "mpi_shim/rules/spawn.h"
#include "mpi_shim/rules/topologies.h"

namespace weft::mpi::abi::fortran {
namespace {

constexpr MPI_Fint kLongestText = 8192;  // of all that MPI returns, in any ABI

BlockCounts counts_of(MPI_Fint comm) {
  const InquiringEntry entry;
  return block_counts(from_int<Kind::kComm>(comm));
}

// C knows Fortran's sentinels by these, in the ABIs that export them.
#ifndef MPI_ABI_VERSION
[[gnu::constructor]] void announce_sentinels() {
  MPI_F_STATUS_IGNORE = status_ignore();
  MPI_F_STATUSES_IGNORE = statuses_ignore();
}
#endif

}  // namespace

int ranks(MPI_Fint comm) {
  return counts_of(comm).ranks;
}

int indegree(MPI_Fint comm) {
  return counts_of(comm).sources;
}

int outdegree(MPI_Fint comm) {
  return counts_of(comm).destinations;
}

Places::~Places() {
  const MPI_Fint count = count_ != nullptr ? *count_ : 1;
  for (MPI_Fint index = 0; index < count; ++index) {
    places_[index] += places_[index] != MPI_UNDEFINED ? 1 : 0;
  }
}

Text::Text(const char* characters, std::size_t length, LeadingBlanks leading) : text_(characters, length) {
  text_.erase(text_.find_last_not_of(' ') + 1);
  if (leading == LeadingBlanks::kIgnored) {
    text_.erase(0, text_.find_first_not_of(' '));
  }
}

int programs_at(MPI_Fint root, MPI_Fint comm, MPI_Fint count) {
  const InquiringEntry entry;
  return has_rank(from_int<Kind::kComm>(comm), root) ? count : 0;
}

TextLists TextLists::commands(const void* characters, std::size_t length, int programs) {
  TextLists made;
  made.lists_.emplace_back();
  for (int program = 0; program < programs; ++program) {
    made.add(characters, length, static_cast<std::size_t>(program), false);
  }
  return made;
}

// The first index varies fastest.
TextLists TextLists::arguments(const void* characters, std::size_t length, int programs) {
  TextLists made;
  for (int program = 0; program < programs && characters != argv_null() && characters != argvs_null();
       ++program) {
    made.lists_.emplace_back();
    for (int index = program; made.add(characters, length, static_cast<std::size_t>(index), true);) {
      index += programs;
    }
    made.lists_.back().push_back(nullptr);
  }
  return made;
}

bool TextLists::add(const void* characters, std::size_t length, std::size_t index, bool ends) {
  std::string text(
      Text(static_cast<const char*>(characters) + index * length, length, LeadingBlanks::kIgnored));
  if (text.empty() && ends) {
    return false;
  }
  lists_.back().push_back(texts_.emplace_back(std::move(text)).data());
  return true;
}

TextLists::operator char***() {
  for (std::vector<char*>& list : lists_) {
    starts_.push_back(list.data());
  }
  return starts_.empty() ? nullptr : starts_.data();
}

TextRoom::TextRoom(char* characters, std::size_t length, MPI_Fint capacity)
    : characters_(characters), length_(length), room_(std::clamp(capacity, 0, kLongestText) + 1, ' ') {}

TextRoom::~TextRoom() {
  if (const std::size_t end = room_.find('\0'); end != std::string::npos) {
    room_.resize(end);
    room_.resize(length_, ' ');
    room_.copy(characters_, length_);
  }
}

TextLength::TextLength(MPI_Fint* length)
    : length_(length), in_c_(*length > 0 && *length < INT_MAX ? *length + 1 : *length) {}

}  // namespace weft::mpi::abi::fortran
