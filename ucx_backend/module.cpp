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

}  // namespace

extern "C" [[gnu::visibility("default")]] const Module weft_ucx_entry{kInterfaceId, open_transport};

}  // namespace weft::ucx
