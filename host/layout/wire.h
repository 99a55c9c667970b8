#pragma once

#include <cstddef>
#include <vector>

#include "host/base/bytes.h"
#include "host/layout/flat_layout.h"

namespace weft {

std::vector<std::byte> encode_layout(const FlatLayout& layout);

// Takes any bytes, in time and memory proportional to their number. Sizes and true bounds are computed here,
// not read, so a layout that is accepted stays within them. Its runs may overlap: bound its size as well as
// its span.
Result<LayoutPtr> decode_layout(Bytes bytes);

}  // namespace weft
