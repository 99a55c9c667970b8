#pragma once

#include <memory>
#include <vector>

#include "host/am/service.h"
#include "host/messaging/messenger.h"
#include "host/rma/service.h"
#include "host/rma/window.h"
#include "host/settings/settings.h"

namespace weft::device::endpoint {
class GpuSide;
class GpuSides;
struct Shape;
}  // namespace weft::device::endpoint
namespace weft::proxy {
class Service;
}

namespace weft::runtime {

class KernelImages;
class KernelEndpoint;

// What a process's kernel endpoints share. It costs nothing until the first is made. Calls are made under the
// lane's lock.
class KernelSupport {
 public:
  // `gpus` is null without GPU support. The other arguments outlive it.
  KernelSupport(Messenger& messenger, am::Service& active_messages, rma::Service& windows,
                const Settings& settings, std::unique_ptr<device::endpoint::GpuSides> gpus);
  KernelSupport(const KernelSupport&) = delete;
  KernelSupport& operator=(const KernelSupport&) = delete;
  ~KernelSupport();

  // rma::Window::free(), which first completes what kernels have asked for and ends their handles on it.
  Status free_window(rma::Window& window);
  // Before a window is destroyed. If kernels still have it, that is a failure of their team.
  void drop_window(const rma::Window& window);

  // Finalization. The first half comes before the goodbye, and waits for no rank to get there: that rank may
  // be waiting for this one. The second ends all handles, and gives a failure that has not been reported.
  void start_leaving();
  Status close();

 private:
  friend class KernelImages;
  friend class KernelEndpoint;

  proxy::Service& proxy();
  // Null if there is no GPU to use, which lack_of_gpu() explains.
  Result<std::unique_ptr<device::endpoint::GpuSide>> open_gpu(const device::endpoint::Shape& shape);
  Status lack_of_gpu() const;
  void add(const std::shared_ptr<KernelEndpoint>& endpoint);
  void add(const std::shared_ptr<KernelImages>& images);
  // Copies, as another thread may drop one during a wait.
  std::vector<std::shared_ptr<KernelEndpoint>> endpoints() const;

  Messenger& messenger_;
  am::Service& active_messages_;
  rma::Service& windows_;
  const Settings& settings_;
  std::unique_ptr<device::endpoint::GpuSides> gpus_;
  std::unique_ptr<proxy::Service> proxy_;
  std::vector<std::weak_ptr<KernelEndpoint>> endpoints_;
  std::vector<std::weak_ptr<KernelImages>> image_teams_;
  std::uint64_t image_teams_made_ = 0;
};

}  // namespace weft::runtime
