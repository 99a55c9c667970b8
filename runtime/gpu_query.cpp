#include "runtime/gpu_query.h"

#include <unistd.h>

#include "device/inventory.h"
#include "host/settings/settings.h"

namespace weft::runtime {
namespace {

Status look_for_gpu() {
  std::vector<std::string> warnings;  // start-up reports them
  Result<Settings> settings = read_settings(environ, warnings);
  WEFT_TRY(settings.status());
  return settings->gpu != 0 ? device::check_for_gpu() : error(Code::kUnsupported, "WEFT_GPU is off");
}

}  // namespace

const Status& check_gpu_buffers() {
  static const auto* const answer = new Status(look_for_gpu());  // outlives exit handlers
  return *answer;
}

}  // namespace weft::runtime
