#pragma once

#include "host/base/bytes.h"
#include "mpi_shim/rules/datatype_table.h"
#include "mpi_shim/rules/io/files.h"
#include "mpi_shim/rules/io/representation.h"

namespace weft::mpi::io {

// Memory on the host that grows, and is not cleared.
class Room {
 public:
  std::span<std::byte> take(std::size_t size_bytes);

 private:
  std::unique_ptr<std::byte[]> bytes_;
  std::size_t size_bytes_ = 0;
};

// The program's buffer as the file has it: packed, on the host, and in the file's representation. What a call
// gives is good until the next.
class Payload {
 public:
  Payload(const Representation& representation, Direction direction, const void* buf, Integer count,
          DatatypeHandle datatype);
  Payload(const Payload&) = delete;
  Payload& operator=(const Payload&) = delete;

  std::size_t size() const { return data_.size; }
  // The most that a caller should ask for at once.
  std::size_t piece_bytes() const;

  // For a write.
  Bytes load(std::size_t offset, std::size_t size_bytes);
  // For a read: the caller fills the room, and stores as much as it got.
  std::span<std::byte> room(std::size_t offset, std::size_t size_bytes);
  void store(std::size_t offset, Bytes filled);

  // Once `size_bytes` of the file have moved. Gives the size of that in memory.
  std::size_t finish(std::size_t size_bytes);

 private:
  // The program may free its datatype in another thread, or in a callback.
  struct Loan {
    explicit Loan(DatatypeHandle lent);
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan();

    DatatypeHandle datatype;
  };

  bool is_direct() const { return data_.on_host() && data_.is_contiguous(); }
  void convert(TypePart units, const View& memory);
  void call_conversion(const DatarepConversion& function, TypePart units, const View& memory);

  Representation representation_;
  Direction direction_;
  const void* buf_;
  View memory_;
  LayoutPtr layout_;
  View data_;  // `memory_`, or its converted form
  Room pieces_;

  // Where data is converted.
  std::optional<Loan> loan_;
  DatatypeHandle unit_;  // of which a whole number is converted
  std::size_t unit_file_bytes_ = 0;
  Room converted_;
};

}  // namespace weft::mpi::io
