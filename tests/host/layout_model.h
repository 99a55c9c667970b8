#pragma once

// Random nested layouts, each with a plain model to compare it with.

#include <algorithm>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "host/layout/builders.h"
#include "host/layout/pack.h"
#include "tests/support/pattern.h"

namespace weft::test {

using Offsets = std::vector<std::int64_t>;

// A layout, beside the plain list of the offsets of its bytes.
struct Model {
  LayoutPtr layout;
  Offsets offsets;
  std::optional<OffsetRange> bounds;

  std::int64_t extent() const { return bounds.value_or(OffsetRange{}).length(); }

  void place(const Model& element, std::int64_t offset, std::size_t count) {
    for (; count != 0; --count, offset += element.extent()) {
      for (const std::int64_t byte : element.offsets) {
        offsets.push_back(offset + byte);
      }
      const OffsetRange own = element.bounds.value_or(OffsetRange{});
      const OffsetRange placed{offset + own.begin, offset + own.end};
      const OffsetRange before = bounds.value_or(placed);
      bounds = {std::min(before.begin, placed.begin), std::max(before.end, placed.end)};
    }
  }
};

inline OffsetRange range_of(const Offsets& offsets) {
  if (offsets.empty()) {
    return {};
  }
  const auto [lowest, highest] = std::minmax_element(offsets.begin(), offsets.end());
  return {*lowest, *highest + 1};
}

inline Offsets walk(const View& view, std::size_t first, std::size_t length) {
  Offsets offsets;
  for_each_run(view, first, length, [&](std::byte* run, std::size_t size) {
    offsets.resize(offsets.size() + size);
    std::iota(offsets.end() - static_cast<std::ptrdiff_t>(size), offsets.end(),
              reinterpret_cast<std::intptr_t>(run));
  });
  return offsets;
}

inline Offsets offsets_of(const FlatLayout& layout) {
  return walk(view_of(nullptr, layout, 1), 0, layout.size_bytes());
}

inline LayoutPtr run_of(std::size_t size_bytes) {
  return *bytes_layout(size_bytes);
}

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }

  Model model(int depth = 3) {
    Model made = depth == 0 ? run() : nest(model(depth - 1), depth);
    return made.offsets.size() > 600 ? run() : made;
  }

 private:
  std::size_t count() { return below(16) == 0 ? 0 : 1 + below(4); }

  // Mostly a small multiple of `unit`, so that runs often touch and strides often line up.
  std::int64_t distance(std::int64_t unit) {
    const auto multiple = static_cast<std::int64_t>(below(9)) - 2;
    return multiple * unit + (below(3) == 0 ? static_cast<std::int64_t>(below(21)) - 10 : 0);
  }

  Model run() {
    constexpr std::size_t kSizes[] = {0, 1, 1, 2, 3, 4, 4, 8, 8, 12, 16, 24, 32, 40, 64};
    const std::size_t size = kSizes[below(std::size(kSizes))];
    Model made{run_of(size), Offsets(size), OffsetRange{0, static_cast<std::int64_t>(size)}};
    std::iota(made.offsets.begin(), made.offsets.end(), 0);
    return made;
  }

  Model nest(const Model& element, int depth) {
    switch (below(5)) {
      case 0:
        return vector_of(element);
      case 1:
        return indexed(element);
      case 2:
        return struct_of(element, model(depth - 1));
      case 3:
        return resized(element);
      default:
        return element;
    }
  }

  Model vector_of(const Model& element) {
    const std::size_t blocks = count();
    const std::size_t length = count();
    const std::int64_t stride = distance(element.extent());
    Model made{*vector_layout(*element.layout, blocks, length, stride)};
    for (std::size_t block = 0; block < blocks; ++block) {
      made.place(element, static_cast<std::int64_t>(block) * stride, length);
    }
    return made;
  }

  Model indexed(const Model& element) {
    Model made;
    std::vector<LayoutBlock> blocks(2 * count());
    LayoutBlock next{0, count()};
    std::int64_t step = distance(element.extent());
    for (LayoutBlock& block : blocks) {
      if (below(3) == 0) {
        next.count = count();
        step = distance(element.extent());
      }
      next.offset += step;
      block = next;
      made.place(element, block.offset, block.count);
    }
    made.layout = *indexed_layout(*element.layout, blocks);
    return made;
  }

  Model struct_of(const Model& one, const Model& other) {
    Model made;
    std::vector<LayoutField> fields(count());
    for (LayoutField& field : fields) {
      const Model& element = below(2) == 0 ? one : other;
      field = {distance(one.extent()), count(), element.layout.get()};
      made.place(element, field.offset, field.count);
    }
    made.layout = *struct_layout(fields);
    return made;
  }

  Model resized(const Model& element) {
    const std::int64_t lower_bound = distance(1);
    const std::int64_t extent = distance(static_cast<std::int64_t>(element.offsets.size()));
    return {*resized_layout(*element.layout, lower_bound, extent), element.offsets,
            OffsetRange{lower_bound, lower_bound + extent}};
  }

  std::mt19937 random_;
};

// Memory for copies of a layout, of exactly the size that they span.
class Region {
 public:
  Region(const Model& element, std::size_t count, unsigned seed) : layout_(element.layout), count_(count) {
    copies_.place(element, 0, count);
    span_ = range_of(copies_.offsets);
    bytes = pattern(span_.length(), seed);
  }

  View view() { return view_of(displace(bytes.data(), -span_.begin), *layout_, count_); }

  std::string packed() const {
    std::string data;
    for (const std::int64_t offset : copies_.offsets) {
      data.push_back(bytes[offset - span_.begin]);
    }
    return data;
  }

  std::string after_unpacking(std::string_view data) const {
    std::string result = bytes;
    for (std::size_t index = 0; index < data.size(); ++index) {
      result[copies_.offsets[index] - span_.begin] = data[index];
    }
    return result;
  }

  std::string bytes;

 private:
  LayoutPtr layout_;
  std::size_t count_;
  Model copies_;
  OffsetRange span_;
};

}  // namespace weft::test
