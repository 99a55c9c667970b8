#include "device/update_plan.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "host/layout/cursor.h"
#include "host/rma/atomics.h"

namespace weft::device {
namespace {

static_assert(kMostUpdateRuns > rma::kMostElementBytes);

UpdateKind kind_of(const rma::Effect& effect) {
  if (effect.action == rma::Action::kCompareAndSwap) {
    return UpdateKind::kCompareAndSwap;
  }
  if (effect.update.kind == rma::Update::Kind::kReduce) {
    return UpdateKind::kReduce;
  }
  return effect.update.kind == rma::Update::Kind::kReplace ? UpdateKind::kReplace : UpdateKind::kRead;
}

OffsetRange hull_of(const Runs& runs) {
  const auto first = reinterpret_cast<std::intptr_t>(runs.first);
  const std::int64_t last = first + static_cast<std::int64_t>(runs.count - 1) * runs.stride;
  return {std::min(first, last), std::max(first, last) + static_cast<std::int64_t>(runs.run_bytes)};
}

// Gives the bytes that it has listed, which may end inside an element.
std::size_t list_runs(UpdateArguments& call, Cursor& cursor, std::size_t most_bytes) {
  std::array<OffsetRange, kMostUpdateRuns> hulls;
  std::size_t listed_bytes = 0;
  while (listed_bytes < most_bytes && call.run_count < kMostUpdateRuns) {
    Runs runs = cursor.peek(most_bytes - listed_bytes);
    if (static_cast<std::size_t>(std::abs(runs.stride)) < runs.run_bytes) {
      runs.count = 1;
    }
    const OffsetRange hull = hull_of(runs);
    const auto overlaps = [&](OffsetRange other) { return other.begin < hull.end && hull.begin < other.end; };
    if (most_bytes > call.element_bytes &&
        std::any_of(hulls.begin(), hulls.begin() + call.run_count, overlaps)) {
      most_bytes = call.element_bytes;  // which ends the list, once it holds one element
      continue;
    }
    hulls[call.run_count] = hull;
    call.runs[call.run_count++] = {runs.first, runs.stride, static_cast<std::uint32_t>(runs.run_bytes),
                                   static_cast<std::uint32_t>(listed_bytes)};
    cursor.advance(runs.size_bytes());
    listed_bytes += runs.size_bytes();
  }
  return listed_bytes;
}

}  // namespace

bool has_arithmetic(const rma::Update& update) {
  const ElementType type = update.reduction.type;
  return update.kind != rma::Update::Kind::kReduce ||
         (type != ElementType::kLongDouble && type != ElementType::kComplexLongDouble &&
          type != ElementType::kLongDoubleAndIndex);
}

UpdateArguments plan_update(const rma::Domain::Work& work, std::size_t done_bytes) {
  const rma::Update& update = work.effect.update;
  const std::size_t element_bytes = rma::element_bytes(update);
  const rma::PairShape pair = rma::pair_shape(update);
  UpdateArguments call{
      .kind = kind_of(work.effect),
      .reduction = update.reduction,
      .element_bytes = static_cast<std::uint32_t>(element_bytes),
      .value_bytes = static_cast<std::uint32_t>(pair.value_bytes != 0 ? pair.value_bytes : element_bytes),
      .index_offset = static_cast<std::uint32_t>(pair.index_offset)};
  Cursor cursor(work.target.view, work.target.offset + done_bytes);
  const std::size_t listed_bytes = list_runs(call, cursor, work.size_bytes - done_bytes);
  call.size_bytes = static_cast<std::uint32_t>(listed_bytes - listed_bytes % element_bytes);
  return call;
}

}  // namespace weft::device
