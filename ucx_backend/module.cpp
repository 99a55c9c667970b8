#include "ucx_backend/module.h"

#include "ucx_backend/ucx_transport.h"

namespace weft::ucx {
namespace {

Result<std::unique_ptr<Transport>> open_transport(TransportClient& client, ProcessId self,
                                                  const Options& options) {
  auto transport = std::make_unique<UcxTransport>(client, self, options);
  WEFT_TRY(transport->open());
  return std::unique_ptr<Transport>(std::move(transport));
}

Status check_gpu_support(const Options& options) {
  const auto ignore = [](auto... /*arrival*/) { return UCS_OK; };
  Worker worker;
  WEFT_TRY(worker.open(options.reach, ignore, nullptr));
  return GpuMemory(worker, options).support();
}

}  // namespace

extern "C" [[gnu::visibility("default")]] const Module weft_ucx_entry{kInterfaceId, open_transport,
                                                                      check_gpu_support};

}  // namespace weft::ucx
