#include "host/rma/bounds.h"

#include <array>
#include <charconv>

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

Status Attachments::attach(const Buffer& memory, Domain* domain) {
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
  if (auto other = attached_.lower_bound(end); other != attached_.begin() && (--other)->second.end > begin) {
    return error(Code::kInvalidArgument, memory.size, " bytes at ", hexadecimal(begin), " overlap the ",
                 other->second.end - other->first, " bytes that are attached at ", hexadecimal(other->first));
  }
  attached_.emplace(begin, Attachment{end, domain});
  return {};
}

Status Attachments::detach(const void* base) {
  if (const auto empty = empty_starts_.find(address_of(base)); empty != empty_starts_.end()) {
    empty_starts_.erase(empty);
  } else if (attached_.erase(address_of(base)) == 0) {
    return error(Code::kInvalidArgument, "nothing is attached at ", hexadecimal(address_of(base)));
  }
  return {};
}

Result<Domain*> Attachments::check(const Footprint& footprint, std::size_t position,
                                   std::size_t length) const {
  std::optional<Domain*> domain;
  const auto covers = [&](OffsetRange range) {
    const std::optional<Domain*> found = domain_of(range);
    domain = domain ? domain : found;
    return found && found == domain;
  };
  Result<std::optional<OffsetRange>> stray = find_stray_run(footprint, position, length, covers);
  WEFT_TRY(stray.status());
  if (!*stray) {
    return domain.value_or(nullptr);
  }
  const bool has_gpu_memory = std::any_of(attached_.begin(), attached_.end(),
                                          [](const auto& entry) { return entry.second.domain != nullptr; });
  return error(Code::kOutOfRange, "the ", (*stray)->length(), " bytes at ", hexadecimal((*stray)->begin),
               " lie outside the memory that it has attached",
               has_gpu_memory ? ", or the access is not all on the host or all on one GPU" : "");
}

// Nothing unless the range is attached, and in one domain. Attachments that touch count as one.
std::optional<Domain*> Attachments::domain_of(OffsetRange range) const {
  auto each = attached_.upper_bound(range.begin);
  if (each == attached_.begin()) {
    return std::nullopt;
  }
  Domain* const domain = (--each)->second.domain;
  std::int64_t covered_to = range.begin;
  for (; each != attached_.end() && each->first <= covered_to && each->second.domain == domain; ++each) {
    covered_to = each->second.end;
    if (covered_to >= range.end) {
      return domain;
    }
  }
  return std::nullopt;
}

}  // namespace weft::rma
