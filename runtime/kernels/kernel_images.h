#pragma once

#include <span>

#include "runtime/kernels/endpoint.h"

namespace weft::runtime {

// A team whose ranks all live in this process and in one CUDA context. Calls are made under the lane's lock.
class KernelImages {
 public:
  // For the calling thread's context. The support outlives the team.
  static Result<std::shared_ptr<KernelImages>> create(KernelSupport& support, int count,
                                                      const KernelEndpoint::Options& options,
                                                      bool maps_regions);
  KernelImages(const KernelImages&) = delete;
  KernelImages& operator=(const KernelImages&) = delete;
  ~KernelImages();

  int size() const;
  device::abi::TeamHandle team(int image) const;
  // One region for each image, and likewise the handles.
  Result<std::vector<device::abi::WindowHandle>> add_window(std::span<const Buffer> regions);
  Status failure();
  // Aborts the kernels' waits and ends the handles.
  void close();

 private:
  struct Image;

  KernelImages(KernelSupport& support, bool maps_regions);
  Status set_up(int count, const KernelEndpoint::Options& options);
  Status check_regions(std::span<const Buffer> regions) const;

  KernelSupport& support_;
  bool maps_regions_;
  bool has_reported_ = false;
  std::vector<Image> images_;
  std::uint32_t window_count_ = 0;
};

}  // namespace weft::runtime
