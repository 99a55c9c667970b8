#include "mpi_shim/rules/staging.h"

namespace weft::mpi {

struct Staging::StandIn {
  std::shared_ptr<const StandIn> earlier;
  std::unique_ptr<std::byte[]> memory;
  View staged;
  View original;
  LayoutPtr original_layout;  // the program may free its datatype
  Access access = Access::kRead;
};

Buffer Staging::stage_data(const void* address, Integer count, DatatypeHandle datatype,
                           const BufferNames& names, Access access, int blocks) {
  const auto total = static_cast<Integer>(checked_size(count, blocks, names.count));
  return stage(view(address, total, datatype, names), *datatype_of(predefined::kByte).layout, names.address,
               access);
}

Buffer Staging::stage_operand(const void* address, Integer count, DatatypeHandle datatype, const char* name,
                              Access access) {
  if (is_on_stream_ && is_named(datatype) && kPredefinedTypes[datatype.id].extent_bytes != 0) {
    const std::size_t size_bytes = checked_size(count, kPredefinedTypes[datatype.id].extent_bytes, "count");
    check_address(address, size_bytes, name);
    return Buffer::host(address, size_bytes);
  }
  const View data = view(address, count, datatype, {name, "count", "datatype"});
  const DatatypeHandle element = datatype_of(datatype).element;
  // checked_reduction rejects a type with several kinds of element.
  return data.size == 0 || element.is_null() ? Buffer()
                                             : stage(data, *datatype_of(element).layout, name, access);
}

Buffer Staging::on_host(const Buffer& buffer, Access access) {
  return buffer.on_host() ? buffer : set_aside(buffer, access);
}

Buffer Staging::set_aside(const Buffer& buffer, Access access) {
  return stand_in_for(buffer, *datatype_of(predefined::kByte).layout, access);
}

void Staging::refresh() const {
  for (const StandIn* stand_in = latest_.get(); stand_in != nullptr; stand_in = stand_in->earlier.get()) {
    if (stand_in->access != Access::kWrite) {
      copy_data(stand_in->staged, stand_in->original);
    }
  }
}

// Both give the view's data as an array of `element`, a named type.
Buffer Staging::stage(const View& view, const FlatLayout& element, const char* name, Access access) {
  if (view.is_contiguous() && element.is_dense()) {
    return view.buffer();
  }
  if (is_on_stream_) {
    reject(ErrorClass::kType, "the data of ", name,
           " has gaps, which on a stream only the collectives with an array of counts can move");
  }
  return stand_in_for(view, element, access);
}

Buffer Staging::stand_in_for(const View& view, const FlatLayout& element, Access access) {
  const std::size_t count = view.size / element.size_bytes();
  const std::size_t size_bytes = count * static_cast<std::size_t>(element.extent());
  auto stand_in = std::make_shared<StandIn>();
  stand_in->earlier = latest_;
  stand_in->memory = std::make_unique_for_overwrite<std::byte[]>(size_bytes);
  stand_in->staged = view_of(stand_in->memory.get(), element, count);
  stand_in->original = view;
  stand_in->original_layout = retain_layout(view);
  stand_in->access = access;
  if (access != Access::kWrite) {
    copy_data(stand_in->staged, view);
  }
  latest_ = stand_in;
  return {stand_in->memory.get(), size_bytes};
}

void Staging::deliver_all() const {
  for (const StandIn* stand_in = latest_.get(); stand_in != nullptr; stand_in = stand_in->earlier.get()) {
    if (stand_in->access != Access::kRead) {
      copy_data(stand_in->original, stand_in->staged);
    }
  }
}

}  // namespace weft::mpi
