#include "host/proxy/stamps.h"

#include <array>
#include <span>
#include <string_view>

#include "host/base/status.h"
#include "weft/device/abi.h"

namespace weft::proxy {
namespace {

namespace abi = device::abi;

// In the order of abi::Element and of device::Op.
constexpr std::array<std::string_view, 12> kElements = {"uint8",  "int8",     "uint16", "int16",
                                                        "uint32", "int32",    "uint64", "int64",
                                                        "half",   "bfloat16", "float",  "double"};
constexpr std::array<std::string_view, 7> kOperators = {"sum",         "product",    "min",        "max",
                                                        "bitwise and", "bitwise or", "bitwise xor"};

std::string name_of(std::span<const std::string_view> names, std::uint64_t value) {
  return value < names.size() ? std::string(names[value]) : concat("number ", value);
}

}  // namespace

std::string describe_stamp(std::uint64_t stamp) {
  const auto collective = static_cast<abi::Collective>(stamp % (1U << abi::kStampDetailShift));
  const std::uint64_t detail = stamp % (1U << abi::kStampSizeShift) >> abi::kStampDetailShift;
  const std::uint64_t size = stamp >> abi::kStampSizeShift;
  switch (collective) {
    case abi::Collective::kBroadcast:
      return concat("a broadcast of ", size, " bytes from rank ", detail);
    case abi::Collective::kAllreduce:
      return concat("an allreduce (", name_of(kOperators, detail >> 8), ") of ", size, " x ",
                    name_of(kElements, detail & 0xff));
    default:
      return "a barrier";
  }
}

}  // namespace weft::proxy
