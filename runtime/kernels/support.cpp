#include "runtime/kernels/support.h"

#include "device/endpoint/gpu_side.h"
#include "host/proxy/member.h"
#include "runtime/kernels/endpoint.h"
#include "runtime/kernels/kernel_images.h"

namespace weft::runtime {

KernelSupport::KernelSupport(Messenger& messenger, am::Service& active_messages, rma::Service& windows,
                             const Settings& settings, std::unique_ptr<device::endpoint::GpuSides> gpus)
    : messenger_(messenger),
      active_messages_(active_messages),
      windows_(windows),
      settings_(settings),
      gpus_(std::move(gpus)) {}

KernelSupport::~KernelSupport() = default;

Status KernelSupport::free_window(rma::Window& window) {
  WEFT_TRY(window.check_no_epoch());
  const std::vector<std::shared_ptr<KernelEndpoint>> all = endpoints();
  for (const auto& endpoint : all) {
    endpoint->close_window(window);
  }
  // Its barrier shows that every rank has come this far.
  Status outcome = window.free();
  for (const auto& endpoint : all) {
    endpoint->remove_window(window, outcome);
  }
  return outcome;
}

void KernelSupport::drop_window(const rma::Window& window) {
  for (const auto& endpoint : endpoints()) {
    endpoint->drop_window(window);
  }
}

void KernelSupport::start_leaving() {
  for (const auto& endpoint : endpoints()) {
    endpoint->start_leaving();
  }
}

Status KernelSupport::close() {
  Status first;
  for (const auto& endpoint : endpoints()) {
    const Status unreported = endpoint->close();
    first = first.ok() ? unreported : first;
  }
  for (const std::weak_ptr<KernelImages>& known : image_teams_) {
    if (const std::shared_ptr<KernelImages> images = known.lock()) {
      images->close();
    }
  }
  return first;
}

proxy::Service& KernelSupport::proxy() {
  if (proxy_ == nullptr) {
    proxy_ = proxy::Service::create(messenger_.lane(), active_messages_, settings_);
  }
  return *proxy_;
}

Result<std::unique_ptr<device::endpoint::GpuSide>> KernelSupport::open_gpu(
    const device::endpoint::Shape& shape) {
  return gpus_ != nullptr ? gpus_->open(shape) : std::unique_ptr<device::endpoint::GpuSide>();
}

Status KernelSupport::lack_of_gpu() const {
  return error(Code::kUnsupported,
               gpus_ == nullptr
                   ? "kernels need a CUDA driver, and Weft's GPU support built and on"
                   : "kernels need a current CUDA context at set-up; call cudaSetDevice before it");
}

void KernelSupport::add(const std::shared_ptr<KernelEndpoint>& endpoint) {
  std::erase_if(endpoints_, [](const auto& known) { return known.expired(); });
  endpoints_.push_back(endpoint);
}

void KernelSupport::add(const std::shared_ptr<KernelImages>& images) {
  std::erase_if(image_teams_, [](const auto& known) { return known.expired(); });
  image_teams_.push_back(images);
}

std::vector<std::shared_ptr<KernelEndpoint>> KernelSupport::endpoints() const {
  std::vector<std::shared_ptr<KernelEndpoint>> living;
  for (const std::weak_ptr<KernelEndpoint>& known : endpoints_) {
    if (std::shared_ptr<KernelEndpoint> endpoint = known.lock()) {
      living.push_back(std::move(endpoint));
    }
  }
  return living;
}

}  // namespace weft::runtime
