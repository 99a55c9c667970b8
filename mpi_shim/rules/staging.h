#pragma once

#include <memory>

#include "mpi_shim/rules/buffers.h"

namespace weft::mpi {

enum class Access : std::uint8_t { kRead, kWrite, kUpdate };

// Checks the buffers of one call whose engine takes only contiguous memory, and stands in for those that have
// gaps. The stand-ins are on the host, and live as long as any copy of this object. With no gaps, nothing is
// allocated.
class Staging {
 public:
  // For a stream-ordered call. It leaves the buffers' spaces to the scheduler, since finding them can wait
  // for the program's kernels, and it refuses data with gaps.
  void set_on_stream(bool is_on_stream) { is_on_stream_ = is_on_stream; }

  // With its gaps, for a block of a call with many counts.
  [[gnu::always_inline]] View view(const void* address, Integer count, DatatypeHandle datatype,
                                   const BufferNames& names) const {
    return is_on_stream_ ? unclassified_view(address, count, datatype, names)
                         : checked_view(address, count, datatype, names);
  }

  // `blocks` times `count` elements, packed.
  Buffer data(const void* address, Integer count, DatatypeHandle datatype, const BufferNames& names,
              Access access, int blocks = 1) {
    const std::size_t unit_bytes = dense_bytes_of(datatype);
    if (unit_bytes == 0 || is_on_stream_) [[unlikely]] {
      return stage_data(address, count, datatype, names, access, blocks);
    }
    return checked_buffer(address, checked_size(count, unit_bytes * blocks, names.count), names.address);
  }

  // An operand of a reduction, as a C array of its elements: pairs have their padding.
  Buffer operand(const void* address, Integer count, DatatypeHandle datatype, const char* name,
                 Access access) {
    const std::size_t unit_bytes = is_named(datatype) ? kPredefinedTypes[datatype.id].extent_bytes : 0;
    if (unit_bytes == 0 || is_on_stream_) [[unlikely]] {
      return stage_operand(address, count, datatype, name, access);
    }
    return checked_buffer(address, checked_size(count, unit_bytes, "count"), name);
  }

  // For work that the CPU does. The buffer may be one that the calls above gave.
  Buffer on_host(const Buffer& buffer, Access access);
  // A stand-in in any case.
  Buffer set_aside(const Buffer& buffer, Access access);
  // Copies the inputs again, for another start of a persistent call.
  void refresh() const;

  bool empty() const { return latest_ == nullptr; }
  // Copies the results to the program's buffers.
  void deliver() const {
    if (!empty()) [[unlikely]] {
      deliver_all();
    }
  }

 private:
  struct StandIn;

  Buffer stage_data(const void* address, Integer count, DatatypeHandle datatype, const BufferNames& names,
                    Access access, int blocks);
  Buffer stage_operand(const void* address, Integer count, DatatypeHandle datatype, const char* name,
                       Access access);
  Buffer stage(const View& view, const FlatLayout& element, const char* name, Access access);
  Buffer stand_in_for(const View& view, const FlatLayout& element, Access access);
  void deliver_all() const;

  std::shared_ptr<const StandIn> latest_;
  bool is_on_stream_ = false;
};

}  // namespace weft::mpi
