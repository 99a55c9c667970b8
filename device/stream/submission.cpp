#include "device/stream/submission.h"

#include "device/pointer.h"
#include "host/base/bytes.h"
#include "host/layout/cursor.h"

namespace weft::device::stream {
namespace {

// On a thread of CUDA's, perhaps after Weft has finalized.
void CUDA_CB on_graph_gone(void* holder) {
  const std::unique_ptr<Retirement> retirement(static_cast<Retirement*>(holder));
  (*retirement)->store(true, std::memory_order_release);
}

Status check_gpu(const Station& station, const void* address, const PointerFacts& facts) {
  if (facts.ordinal != station.ordinal() &&
      allocation_of(station.context().driver(), address).kind != MemoryKind::kManaged) {
    return error(Code::kInvalidArgument, "the buffer at ", address, " is on GPU ", facts.ordinal,
                 ", but the stream belongs to GPU ", station.ordinal());
  }
  return {};
}

// Checks that all blocks of a layout are where its first one is. It asks the driver about an allocation, or a
// page of the host's, only as the blocks enter it.
class BlockCheck {
 public:
  BlockCheck(const Station& station, bool is_on_gpu, bool is_captured)
      : station_(station), is_on_gpu_(is_on_gpu), is_captured_(is_captured) {}

  Status check(const View& view) {
    Status outcome;
    Cursor(view).consume(view.size, [&](const Runs& runs) {
      const auto run = [&](std::size_t index) {
        return displace(runs.first, static_cast<std::int64_t>(index) * runs.stride);
      };
      if (known_.holds(run(0), runs.run_bytes) && known_.holds(run(runs.count - 1), runs.run_bytes)) {
        return;
      }
      for (std::size_t index = 0; index < runs.count && outcome.ok(); ++index) {
        outcome = check_block(run(index), runs.run_bytes);
      }
    });
    return outcome;
  }

 private:
  static constexpr std::size_t kPageBytes = 4 * kKiB;

  Status check_block(const std::byte* block, std::size_t size_bytes) {
    if (!known_.holds(block, 1)) {
      WEFT_TRY(enter(block));
    }
    // Blocks in two allocations that touch have been joined.
    const std::byte* const last = block + size_bytes - 1;
    return known_.holds(last, 1) ? Status() : enter(last);
  }

  Status enter(const void* address) {
    const Driver& driver = station_.context().driver();
    const PointerFacts facts = examine(driver, address);
    if (facts.on_device() && is_on_gpu_) {
      known_ = allocation_of(driver, address);
      return check_gpu(station_, address, facts);
    }
    known_ = {.base = device_address(address) / kPageBytes * kPageBytes, .size_bytes = kPageBytes};
    const bool is_on_gpu = facts.on_device() || (is_on_gpu_ && is_captured_ && !cpu_can_read(address));
    if (is_on_gpu != is_on_gpu_) {
      return error(Code::kInvalidArgument, "the data lies in both host and GPU memory: the block at ",
                   address, is_on_gpu ? " is" : " is not", " on a GPU");
    }
    return {};
  }

  const Station& station_;
  bool is_on_gpu_;
  bool is_captured_;  // so a block may be in memory that the graph has yet to allocate
  Allocation known_;
};

}  // namespace

Result<Capture> find_capture(const Driver& driver, CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  Capture capture;
  WEFT_TRY(driver.call(&Driver::stream_get_capture_info, stream, &status, &capture.id, &capture.graph,
                       nullptr, nullptr, nullptr));
  if (status == CU_STREAM_CAPTURE_STATUS_INVALIDATED) {
    return error(Code::kMisuse, "the stream's capture has been invalidated");
  }
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? capture : Capture();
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
    if (is_captured && !cpu_can_read(start)) {
      return spanned;
    }
    // Only the absolute addresses of MPI_BOTTOM's datatypes are worth asking about page by page.
    WEFT_TRY(view.origin == nullptr ? BlockCheck(station, false, is_captured).check(view) : Status());
    return Buffer();
  }
  WEFT_TRY(check_gpu(station, start, first));
  if (last.on_device() && last.ordinal != first.ordinal) {
    return error(Code::kInvalidArgument, "the data at ", start, " lies on two GPUs");
  }
  // Memory with no context is mapped in parts, and a layout may pick from several allocations.
  const bool is_one_allocation = view.is_contiguous() && first.context != nullptr;
  if (!last.on_device() || (is_one_allocation && last.buffer_id != first.buffer_id)) {
    return error(Code::kInvalidArgument, "the ", offsets->length(), " bytes at ", start,
                 " do not fit in their GPU allocation");
  }
  if (!view.is_contiguous() && last.buffer_id != first.buffer_id) {
    WEFT_TRY(BlockCheck(station, true, is_captured).check(view));
  }
  return spanned;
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

Status submit(const Venue& venue, const Station::Grid& grid, const Retirement& retirement) {
  const CurrentContext current = venue.context().enter();
  WEFT_TRY(current.status());
  if (venue.is_captured()) {
    WEFT_TRY(tie_to_graph(venue.context().driver(), venue.capture.graph, retirement));
  }
  return venue.station->launch(grid, venue.stream);
}

}  // namespace weft::device::stream
