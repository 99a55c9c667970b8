#include "device/stream/stream_name.h"

#include "device/context.h"

namespace weft::device::stream {

bool StreamName::may_be(const StreamName& other) const {
  if (id && other.id) {
    return id == other.id;
  }
  const bool contexts_agree = context == other.context || context == nullptr || other.context == nullptr;
  return handle == other.handle && thread == other.thread && contexts_agree;
}

void StreamName::complete_from(const StreamName& other) {
  if (!id && may_be(other)) {
    id = other.id;
  }
}

StreamName name_of(const Driver& driver, CUstream stream) {
  StreamName name;
  name.handle = stream == nullptr ? CU_STREAM_LEGACY : stream;
  name.thread = stream == CU_STREAM_PER_THREAD ? std::this_thread::get_id() : std::thread::id();
  CUcontext context = nullptr;
  if (driver.stream_get_ctx(stream, &context) != CUDA_SUCCESS) {
    return name;
  }
  name.context = context;

  const CurrentContext relaxed(driver, context);
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  if (driver.stream_get_capture_info(stream, &capture, nullptr, nullptr, nullptr, nullptr, nullptr) !=
      CUDA_SUCCESS) {
    return name;
  }
  name.is_capturing = capture != CU_STREAM_CAPTURE_STATUS_NONE;
  unsigned long long id = 0;
  if (!name.is_capturing && driver.stream_get_id(stream, &id) == CUDA_SUCCESS) {
    name.id = id;
  }
  return name;
}

}  // namespace weft::device::stream
