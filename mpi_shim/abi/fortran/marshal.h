#pragma once

// Adapters that turn a Fortran entry point's arguments into those of C. Outputs are temporaries that write
// back when they are destroyed.

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "generated_commons.h"
#include "mpi_shim/abi/failure.h"
#include "mpi_shim/abi/inquiries.h"

namespace weft::mpi::abi::fortran {

enum class Direction : std::uint8_t { kIn, kOut, kInout };

template <Kind kKind, class Native>
Native to_c(MPI_Fint number) {
  return HandleCodec<kKind>::template encode<Native>(from_int<kKind>(number));
}

// One handle, or an array. Only those that the call has changed are written back.
template <Kind kKind, class Native>
class Handles {
 public:
  Handles(MPI_Fint* numbers, MPI_Fint count, Direction direction)
      : numbers_(numbers), count_(static_cast<std::size_t>(std::max(count, 0))), direction_(direction) {
    if (count_ > std::size(few_)) [[unlikely]] {
      many_ = std::make_unique_for_overwrite<Native[]>(count_);
      handles_ = many_.get();
    }
    for (std::size_t index = 0; index < count_; ++index) {
      handles_[index] = to_c<kKind, Native>(direction == Direction::kOut ? kUnset : numbers[index]);
    }
  }
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;
  ~Handles() {
    for (std::size_t index = 0; direction_ != Direction::kIn && index < count_; ++index) {
      const auto number = static_cast<MPI_Fint>(to_int(HandleCodec<kKind>::decode(handles_[index])));
      if (number != kUnset && number != numbers_[index]) {
        numbers_[index] = number;
      }
    }
  }

  operator Native*() { return handles_; }

 private:
  static constexpr MPI_Fint kUnset = -1;  // the number of any wild handle

  MPI_Fint* numbers_;
  std::size_t count_;
  Direction direction_;
  Native few_[16];
  std::unique_ptr<Native[]> many_;
  Native* handles_ = few_;
};

// The lengths of a collective's arrays, or 0 where C is going to refuse the communicator.
int ranks(MPI_Fint comm);
int indegree(MPI_Fint comm);
int outdegree(MPI_Fint comm);

inline void* buffer_to_c(void* address) {
  if (address == bottom()) [[unlikely]] {
    return MPI_BOTTOM;
  }
  return address == in_place() ? MPI_IN_PLACE : address;
}

inline void* attachment_to_c(void* address) {
#ifdef MPI_BUFFER_AUTOMATIC
  return address == buffer_automatic() ? MPI_BUFFER_AUTOMATIC : address;
#else
  return address;
#endif
}

// Programs mix up the two sentinels, which are one in C.
inline MPI_Status* status_to_c(MPI_Fint* status) {
  return status == status_ignore() || status == statuses_ignore() ? MPI_STATUS_IGNORE
                                                                  : reinterpret_cast<MPI_Status*>(status);
}

inline int* weights_to_c(MPI_Fint* weights) {
  if (weights == unweighted()) {
    return MPI_UNWEIGHTED;
  }
  return weights == weights_empty() ? MPI_WEIGHTS_EMPTY : weights;
}

inline auto ranges_to_c(MPI_Fint* ranges) {
  return reinterpret_cast<int(*)[3]>(ranges);
}

// One index into an array, or `count` of them.
class Places {
 public:
  explicit Places(MPI_Fint* places, MPI_Fint* count = nullptr) : places_(places), count_(count) {
    *(count != nullptr ? count : places) = MPI_UNDEFINED;
  }
  Places(const Places&) = delete;
  Places& operator=(const Places&) = delete;
  ~Places();

  operator int*() const { return places_; }

 private:
  MPI_Fint* places_;
  MPI_Fint* count_;
};

// Where MPI_Buffer_detach puts an address, for which Fortran has no use.
class Unwanted {
 public:
  operator void*() { return &address_; }

 private:
  void* address_ = nullptr;
};

// These two are for MPI-1's removed functions.
class Addresses {
 public:
  Addresses(const MPI_Fint* narrow, MPI_Fint count) : wide_(narrow, narrow + std::max(count, 0)) {}

  operator MPI_Aint*() { return wide_.data(); }

 private:
  std::vector<MPI_Aint> wide_;
};

class AddressOut {
 public:
  explicit AddressOut(MPI_Fint* narrow) : narrow_(narrow) {}
  AddressOut(const AddressOut&) = delete;
  AddressOut& operator=(const AddressOut&) = delete;
  ~AddressOut() { *narrow_ = static_cast<MPI_Fint>(wide_); }

  operator MPI_Aint*() { return &wide_; }

 private:
  MPI_Fint* narrow_;
  MPI_Aint wide_ = 0;
};

enum class LeadingBlanks : std::uint8_t { kIgnored, kSignificant };

// A string without its trailing blanks.
class Text {
 public:
  Text(const char* characters, std::size_t length, LeadingBlanks leading);

  operator const char*() const { return text_.c_str(); }

 private:
  std::string text_;
};

// How many of a spawn's programs this rank describes: all at the root, and else none.
int programs_at(MPI_Fint root, MPI_Fint comm, MPI_Fint count);

inline int* errcodes_to_c(MPI_Fint* errcodes) {
  return errcodes == errcodes_ignore() ? MPI_ERRCODES_IGNORE : errcodes;
}

// Fortran's arrays of strings, as C's lists that end with a null pointer.
class TextLists {
 public:
  static TextLists commands(const void* characters, std::size_t length, int programs);
  // A row for each program, which ends at its first blank string.
  static TextLists arguments(const void* characters, std::size_t length, int programs);

  operator char**() { return lists_.empty() ? nullptr : lists_.front().data(); }
  operator char***();

 private:
  // False, with nothing added, for a blank one that `ends` a list.
  bool add(const void* characters, std::size_t length, std::size_t index, bool ends);

  std::list<std::string> texts_;
  std::vector<std::vector<char*>> lists_;
  std::vector<char**> starts_;
};

// Room for a string of `capacity` characters, which Fortran gets padded with blanks if C writes it.
class TextRoom {
 public:
  TextRoom(char* characters, std::size_t length, MPI_Fint capacity);
  TextRoom(const TextRoom&) = delete;
  TextRoom& operator=(const TextRoom&) = delete;
  ~TextRoom();

  operator char*() { return room_.data(); }

 private:
  char* characters_;
  std::size_t length_;
  std::string room_;
};

// A length that counts the terminator in C alone.
class TextLength {
 public:
  explicit TextLength(MPI_Fint* length);
  TextLength(const TextLength&) = delete;
  TextLength& operator=(const TextLength&) = delete;
  ~TextLength() { *length_ = in_c_ > 0 ? in_c_ - 1 : in_c_; }

  operator int*() { return &in_c_; }

 private:
  MPI_Fint* length_;
  int in_c_;
};

}  // namespace weft::mpi::abi::fortran
