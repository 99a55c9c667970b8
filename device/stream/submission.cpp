#include "device/stream/submission.h"

#include "device/pointer.h"
#include "host/base/bytes.h"
#include "host/layout/flat_layout.h"

namespace weft::device::stream {
namespace {

// On a thread of CUDA's, perhaps after Weft has finalized.
void CUDA_CB on_graph_gone(void* holder) {
  const std::unique_ptr<Retirement> retirement(static_cast<Retirement*>(holder));
  (*retirement)->store(true, std::memory_order_release);
}

Status tie_to_graph(const Driver& driver, CUgraph graph, const Retirement& retirement) {
  auto holder = std::make_unique<Retirement>(retirement);
  CUuserObject object = nullptr;
  WEFT_TRY(driver.call(&Driver::user_object_create, &object, holder.get(), &on_graph_gone, 1U,
                       CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
  std::ignore = holder.release();
  Status retained =
      driver.call(&Driver::graph_retain_user_object, graph, object, 1U, CU_GRAPH_USER_OBJECT_MOVE);
  if (!retained.ok()) {
    driver.user_object_release(object, 1);
  }
  return retained;
}

}  // namespace

Result<CUgraph> find_capture(const Station& station, CUstream stream) {
  CUstreamCaptureStatus capture = CU_STREAM_CAPTURE_STATUS_NONE;
  CUgraph graph = nullptr;
  WEFT_TRY(station.context().driver().call(&Driver::stream_get_capture_info, stream, &capture, nullptr,
                                           &graph, nullptr, nullptr, nullptr));
  if (capture == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
    return error(Code::kMisuse, "the stream's capture has been invalidated");
  }
  return capture == CU_STREAM_CAPTURE_STATUS_ACTIVE ? graph : nullptr;
}

Result<Buffer> find_gpu_memory(const Station& station, const View& view, bool is_captured) {
  if (view.size == 0) {
    return Buffer();
  }
  Result<OffsetRange> offsets = span_of(view);
  WEFT_TRY(offsets.status());
  const Driver& driver = station.context().driver();
  const void* const start = displace(view.origin, offsets->begin);
  const Buffer spanned{displace(start, 0), static_cast<std::size_t>(offsets->length()), &station.space()};
  const PointerFacts first = examine(driver, start);
  WEFT_TRY(driver.check(first.failure, driver.pointer_get_attributes.name()));
  const PointerFacts last = examine(driver, displace(view.origin, offsets->end - 1));
  if (!first.on_device() && last.on_device()) {
    return error(Code::kInvalidArgument, "the data at ", start, " lies in both host and GPU memory");
  }
  if (!first.on_device()) {
    // What a graph allocates for itself is not mapped yet, so the driver may not know it.
    return is_captured && !cpu_can_read(start) ? spanned : Buffer();
  }
  if (first.ordinal != station.ordinal() && allocation_of(driver, start).kind != MemoryKind::kManaged) {
    return error(Code::kInvalidArgument, "the buffer at ", start, " is on GPU ", first.ordinal,
                 ", but the stream belongs to GPU ", station.ordinal());
  }
  if (last.on_device() && last.ordinal != first.ordinal) {
    return error(Code::kInvalidArgument, "the data at ", start, " lies on two GPUs");
  }
  // Memory with no context is mapped in parts, and a layout may pick from several allocations.
  const bool is_one_allocation = view.is_contiguous() && first.context != nullptr;
  if (!last.on_device() || (is_one_allocation && last.buffer_id != first.buffer_id)) {
    return error(Code::kInvalidArgument, "the ", offsets->length(), " bytes at ", start,
                 " do not fit in their GPU allocation");
  }
  return spanned;
}

Status submit(const Station& station, const Station::Grid& grid, CUstream stream, CUgraph graph,
              const Retirement& retirement) {
  const CurrentContext current = station.context().enter();
  WEFT_TRY(current.status());
  if (graph != nullptr) {
    WEFT_TRY(tie_to_graph(station.context().driver(), graph, retirement));
  }
  return station.launch(grid, stream);
}

}  // namespace weft::device::stream
