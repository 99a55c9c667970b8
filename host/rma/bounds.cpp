#include "host/rma/bounds.h"

#include <array>
#include <charconv>
#include <optional>

#include "host/base/function_ref.h"
#include "host/layout/checked.h"
#include "host/layout/cursor.h"

namespace weft::rma {
namespace {

std::int64_t address_of(const void* pointer) {
  return static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(pointer));
}

std::string hexadecimal(std::int64_t address) {
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), static_cast<std::uint64_t>(address), 16).ptr;
  return concat("0x", std::string(digits.begin(), end));
}

// A range that holds the footprint, with all of a last copy that is partial.
Result<OffsetRange> hull_of(const Footprint& footprint) {
  Checked checked;
  OffsetRange span{0, checked.add(footprint.size_bytes, 0)};
  if (footprint.layout != nullptr && !checked.overflowed()) {
    if (footprint.layout->size_bytes() == 0) {
      return error(Code::kInvalidArgument, "its layout is empty, and cannot hold ", footprint.size_bytes,
                   " bytes");
    }
    Result<OffsetRange> copies =
        span_of(*footprint.layout, divide_up(footprint.size_bytes, footprint.layout->size_bytes()));
    if (!copies.ok()) {
      return error(Code::kOutOfRange, copies.status().message());
    }
    span = *copies;
  }
  const OffsetRange hull = checked.spread(span, footprint.offset_bytes, 1, 0);
  if (checked.overflowed()) {
    return error(Code::kOutOfRange, footprint.size_bytes, " bytes at byte ", footprint.offset_bytes,
                 " lie outside any address space");
  }
  return hull;
}

// The first run that is not covered, of the packed bytes [position, position + length).
Result<std::optional<OffsetRange>> find_stray_run(const Footprint& footprint, std::size_t position,
                                                  std::size_t length, FunctionRef<bool(OffsetRange)> covers) {
  if (length == 0) {
    return std::optional<OffsetRange>();
  }
  Result<OffsetRange> hull = hull_of(footprint);
  WEFT_TRY(hull.status());
  if (covers(*hull)) {
    return std::optional<OffsetRange>();
  }
  Cursor cursor(footprint.in(nullptr), position);
  while (length != 0) {
    const std::span<std::byte> run = cursor.next_run(length);
    const std::int64_t begin = address_of(run.data());
    if (const OffsetRange range{begin, begin + std::ssize(run)}; !covers(range)) {
      return std::optional(range);
    }
    length -= run.size();
  }
  return std::optional<OffsetRange>();
}

}  // namespace

Status check_runs_within(const Footprint& footprint, std::size_t region_bytes) {
  const auto covers = [&](OffsetRange range) {
    return range.begin >= 0 && static_cast<std::size_t>(range.end) <= region_bytes;
  };
  Result<std::optional<OffsetRange>> stray = find_stray_run(footprint, 0, footprint.size_bytes, covers);
  if (!stray.ok() || !*stray) {
    return stray.status();
  }
  return error(Code::kOutOfRange, "bytes ", (*stray)->begin, "..", (*stray)->end - 1,
               " lie outside its region of ", region_bytes, " bytes");
}

Status Attachments::attach(const Buffer& memory) {
  const std::int64_t begin = address_of(memory.data);
  if (memory.size == 0) {
    empty_starts_.insert(begin);
    return {};
  }
  Checked checked;
  const std::int64_t end = checked.add(begin, memory.size);
  if (begin <= 0 || checked.overflowed()) {
    return error(Code::kInvalidArgument, memory.size, " bytes at ", hexadecimal(begin), " are not memory");
  }
  if (auto other = ends_.lower_bound(end); other != ends_.begin() && (--other)->second > begin) {
    return error(Code::kInvalidArgument, memory.size, " bytes at ", hexadecimal(begin), " overlap the ",
                 other->second - other->first, " bytes that are attached at ", hexadecimal(other->first));
  }
  ends_.emplace(begin, end);
  return {};
}

Status Attachments::detach(const void* base) {
  if (const auto empty = empty_starts_.find(address_of(base)); empty != empty_starts_.end()) {
    empty_starts_.erase(empty);
  } else if (ends_.erase(address_of(base)) == 0) {
    return error(Code::kInvalidArgument, "nothing is attached at ", hexadecimal(address_of(base)));
  }
  return {};
}

Status Attachments::check(const Footprint& footprint, std::size_t position, std::size_t length) const {
  Result<std::optional<OffsetRange>> stray =
      find_stray_run(footprint, position, length, [&](OffsetRange range) { return covers(range); });
  if (!stray.ok() || !*stray) {
    return stray.status();
  }
  return error(Code::kOutOfRange, "the ", (*stray)->length(), " bytes at ", hexadecimal((*stray)->begin),
               " lie outside the memory that it has attached");
}

// Attachments that touch count as one.
bool Attachments::covers(OffsetRange range) const {
  auto attachment = ends_.upper_bound(range.begin);
  if (attachment == ends_.begin()) {
    return false;
  }
  std::int64_t covered_to = range.begin;
  for (--attachment; attachment != ends_.end() && attachment->first <= covered_to; ++attachment) {
    covered_to = attachment->second;
    if (covered_to >= range.end) {
      return true;
    }
  }
  return false;
}

}  // namespace weft::rma
