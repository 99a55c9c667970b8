#pragma once

#include <cstddef>
#include <optional>

#include "device/driver.h"
#include "host/base/descriptor.h"

namespace weft::coll::gpu {

// One rank's memory behind a multicast object, and its two mappings. The functions come in the order of their
// use. None of this belongs to a context, so it outlives a reset.
class MulticastArea {
 public:
  MulticastArea(const device::Driver& driver, CUdevice device, int ranks, std::size_t size_bytes);
  MulticastArea(const MulticastArea&) = delete;
  MulticastArea& operator=(const MulticastArea&) = delete;
  // It may wait for the GPU's kernels. No peer may still be using the object.
  ~MulticastArea();

  // Fails if the GPU has no multicast.
  Status allocate();
  // One rank makes the object, and the others import its descriptor.
  Result<Descriptor> create_object();
  Status import_object(const Descriptor& file);
  Status join();
  // Blocks until all ranks have joined, for ever if one does not.
  Status bind();
  // Leaves all of it to the end of the process.
  void abandon();

  CUdeviceptr own() const { return own_.start; }
  CUdeviceptr all() const { return all_.start; }

 private:
  // The steps that have succeeded, which the destructor undoes.
  struct Mapping {
    std::optional<CUmemGenericAllocationHandle> handle;
    std::size_t size_bytes = 0;
    std::size_t alignment = 0;
    CUdeviceptr start = 0;
    bool is_mapped = false;
  };

  Status require_multicast() const;
  Status choose_sizes();
  Status map(Mapping& mapping) const;
  void release(const Mapping& mapping) const;

  const device::Driver& driver_;
  CUdevice device_;
  CUmemAllocationProp memory_properties_;
  CUmulticastObjectProp object_properties_;
  Mapping own_;
  Mapping all_;
  bool is_bound_ = false;
};

}  // namespace weft::coll::gpu
