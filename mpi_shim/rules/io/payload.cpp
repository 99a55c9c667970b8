#include "mpi_shim/rules/io/payload.h"

#include "host/memory/copy.h"
#include "mpi_shim/rules/buffers.h"
#include "mpi_shim/rules/external32.h"

namespace weft::mpi::io {
namespace {

constexpr std::size_t kPieceBytes = 4 * kMiB;

void copy_part(const Spot& to, const Spot& from, std::size_t size_bytes) {
  CopyRequest request;
  start_copy(to, from, size_bytes, request);
  check(process().lane().wait(request));
}

}  // namespace

std::span<std::byte> Room::take(std::size_t size_bytes) {
  if (size_bytes > size_bytes_) {
    bytes_ = std::make_unique_for_overwrite<std::byte[]>(size_bytes);
    size_bytes_ = size_bytes;
  }
  return {bytes_.get(), size_bytes};
}

Payload::Loan::Loan(DatatypeHandle lent) : datatype(lent) {
  process().datatypes.lend(datatype);
}

Payload::Loan::~Loan() {
  process().datatypes.take_back(datatype);
}

Payload::Payload(const Representation& representation, Direction direction, const void* buf, Integer count,
                 DatatypeHandle datatype)
    : representation_(representation),
      direction_(direction),
      buf_(buf),
      memory_(checked_view(buf, count, datatype, kOnlyBuffer)),
      layout_(retain_layout(memory_)),
      data_(memory_) {
  if (representation.kind == Representation::Kind::kNative || memory_.size == 0) {
    return;
  }
  loan_.emplace(datatype);
  const Datatype& type = datatype_of(datatype);
  unit_ = type.element.is_null() ? datatype : type.element;
  unit_file_bytes_ = layout_in_file(representation, unit_)->size_bytes();
  const Integer units = static_cast<Integer>(memory_.size) / datatype_of(unit_).size_bytes();
  data_ = Buffer::host(converted_.take(checked_size(units, unit_file_bytes_, "count")));
  if (direction == Direction::kWrite) {
    convert({unit_, units}, memory_);
  }
}

std::size_t Payload::piece_bytes() const {
  return is_direct() ? data_.size : kPieceBytes;
}

Bytes Payload::load(std::size_t offset, std::size_t size_bytes) {
  const std::span<std::byte> piece = room(offset, size_bytes);
  if (!is_direct()) {
    copy_part({Buffer::host(piece)}, {data_, offset}, size_bytes);
  }
  return piece;
}

std::span<std::byte> Payload::room(std::size_t offset, std::size_t size_bytes) {
  return is_direct() ? std::span(data_.origin + offset, size_bytes) : pieces_.take(size_bytes);
}

void Payload::store(std::size_t offset, Bytes filled) {
  if (!is_direct()) {
    copy_part({data_, offset}, {Buffer::host(filled)}, filled.size());
  }
}

std::size_t Payload::finish(std::size_t size_bytes) {
  if (!loan_) {
    return size_bytes;
  }
  const std::size_t units = size_bytes / unit_file_bytes_;
  View memory = memory_;
  memory.size = units * datatype_of(unit_).layout->size_bytes();
  if (direction_ == Direction::kRead && units != 0) {
    convert({unit_, static_cast<Integer>(units)}, memory);
  }
  return memory.size;
}

// Between `memory` and the front of the converted data.
void Payload::convert(TypePart units, const View& memory) {
  const bool writes = direction_ == Direction::kWrite;
  const DatarepConversion& function = writes ? representation_.to_file : representation_.to_memory;
  if (function.function != nullptr) {
    call_conversion(function, units, memory);
    return;
  }
  const bool is_external32 = representation_.kind == Representation::Kind::kExternal32;
  if (!is_external32 && data_.size != memory_.size) {
    reject(ErrorClass::kConversion, quote(representation_.name),
           " changes the data's size, but has no function to convert it");
  }
  const Buffer packed =
      is_external32 ? Buffer::host(pieces_.take(memory.size)) : data_.buffer().slice(0, memory.size);
  if (writes) {
    copy_data(packed, memory);
    if (is_external32) {
      to_external32(units, packed.data, data_.origin);
    }
  } else {
    if (is_external32) {
      from_external32(units, data_.origin, packed.data);
    }
    copy_data(memory, packed);
  }
}

// The function takes the data as its datatype lays it out, and counts named types.
void Payload::call_conversion(const DatarepConversion& function, TypePart units, const View& memory) {
  const bool writes = direction_ == Direction::kWrite;
  const Integer count = units.count * (is_named(units.type) ? 1 : datatype_of(units.type).basic_elements);
  if (count > function.max_count) {
    reject(ErrorClass::kValueTooLarge, "the conversion of ", count, " elements needs MPI_Register_datarep_c");
  }
  void* userbuf = const_cast<void*>(buf_);
  View on_host = memory;
  if (!memory.on_host()) {
    const OffsetRange span = *span_of(memory);
    const std::int64_t first = span.begin & -static_cast<std::int64_t>(alignof(std::max_align_t));
    on_host.origin = displace(pieces_.take(static_cast<std::size_t>(span.end - first)).data(), -first);
    on_host.space = nullptr;
    userbuf = displace(on_host.origin, reinterpret_cast<std::intptr_t>(buf_) -
                                           reinterpret_cast<std::intptr_t>(memory.origin));
  }
  if (writes && !memory.on_host()) {
    copy_data(on_host, memory);
  }
  {
    const CallbackScope unlocked;
    if (function(userbuf, loan_->datatype, count, data_.origin, 0, representation_.state) !=
        ErrorClass::kSuccess) {
      reject(ErrorClass::kConversion, "the conversion function of ", quote(representation_.name),
             " has failed");
    }
  }
  if (!writes && !memory.on_host()) {
    copy_data(memory, on_host);
  }
}

}  // namespace weft::mpi::io
