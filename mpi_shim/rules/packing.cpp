#include "mpi_shim/rules/packing.h"

#include "mpi_shim/rules/external32.h"
#include "mpi_shim/rules/staging.h"

namespace weft::mpi {
namespace {

constexpr BufferNames kInput{"inbuf", "incount", "datatype"};
constexpr BufferNames kOutput{"outbuf", "outcount", "datatype"};
constexpr BufferNames kPackedInput{"inbuf", "insize", nullptr};
constexpr BufferNames kPackedOutput{"outbuf", "outsize", nullptr};

// The next `needed_bytes` of a packed buffer.
Buffer packed_part(const void* address, Integer size, Integer position, std::size_t needed_bytes,
                   const BufferNames& names) {
  check_count(size, names.count);
  if (position < 0 || position > size) {
    reject_value(ErrorClass::kArg, "position", position, "but ", names.count, " is ", size);
  }
  if (needed_bytes > static_cast<std::size_t>(size - position)) {
    reject_value(ErrorClass::kTruncate, names.count, size, "which leaves no room for ", needed_bytes,
                 " bytes at position ", position);
  }
  const Buffer whole = checked_buffer(address, needed_bytes, names.address);
  return {displace(address, position), needed_bytes, whole.space};
}

}  // namespace

void pack(const void* inbuf, Integer incount, DatatypeHandle datatype, void* outbuf, Integer outsize,
          Integer& position, CommHandle comm) {
  communicator(comm);
  const View data = checked_view(inbuf, incount, datatype, kInput);
  copy_data(packed_part(outbuf, outsize, position, data.size, kPackedOutput), data);
  position += static_cast<Integer>(data.size);
}

void unpack(const void* inbuf, Integer insize, Integer& position, void* outbuf, Integer outcount,
            DatatypeHandle datatype, CommHandle comm) {
  communicator(comm);
  const View data = checked_view(outbuf, outcount, datatype, kOutput);
  copy_data(data, packed_part(inbuf, insize, position, data.size, kPackedInput));
  position += static_cast<Integer>(data.size);
}

void pack_size(Integer incount, DatatypeHandle datatype, CommHandle comm, Integer& size) {
  communicator(comm);
  size = static_cast<Integer>(checked_size(incount, datatype_of(datatype).layout->size_bytes(), "incount"));
}

void pack_external(TextIn datarep, const void* inbuf, Integer incount, DatatypeHandle datatype, void* outbuf,
                   Integer outsize, Integer& position) {
  Staging staging;
  const Buffer native = staging.data(inbuf, incount, datatype, kInput, Access::kRead);
  Integer size = 0;
  pack_external_size(datarep, incount, datatype, size);
  const Buffer external = packed_part(outbuf, outsize, position, size, kPackedOutput);
  to_external32({datatype, incount}, staging.on_host(native, Access::kRead).data,
                staging.on_host(external, Access::kWrite).data);
  staging.deliver();
  position += size;
}

void unpack_external(TextIn datarep, const void* inbuf, Integer insize, Integer& position, void* outbuf,
                     Integer outcount, DatatypeHandle datatype) {
  Staging staging;
  const Buffer native = staging.data(outbuf, outcount, datatype, kOutput, Access::kWrite);
  Integer size = 0;
  pack_external_size(datarep, outcount, datatype, size);
  const Buffer external = packed_part(inbuf, insize, position, size, kPackedInput);
  from_external32({datatype, outcount}, staging.on_host(external, Access::kRead).data,
                  staging.on_host(native, Access::kWrite).data);
  staging.deliver();
  position += size;
}

void pack_external_size(TextIn datarep, Integer incount, DatatypeHandle datatype, Integer& size) {
  if (datarep.text != "external32") {
    reject(ErrorClass::kUnsupportedDatarep, "datarep is ", quote(datarep.text), ", not \"external32\"");
  }
  size = static_cast<Integer>(checked_size(incount, datatype_of(datatype).external32_bytes, "incount"));
}

}  // namespace weft::mpi
