#include "host/peers/card.h"

#include "host/base/bytes.h"

namespace weft {
namespace {

// Raised with any change to what processes send each other or lay out in shared memory.
constexpr std::uint32_t kWireVersion = 5;

// The three strings follow it. The version stays first in every later form.
struct Preamble {
  std::uint32_t wire_version;
  std::uint32_t settings_bytes;
  std::uint32_t near_address_bytes;
  std::uint32_t far_address_bytes;
  ProcessId process;
  NodeKey node;
  std::uint64_t locale;
};
static_assert(sizeof(Preamble) == 40);

}  // namespace

std::string Card::encode() const {
  const Preamble preamble{kWireVersion,
                          static_cast<std::uint32_t>(agreed_settings.size()),
                          static_cast<std::uint32_t>(near_address.size()),
                          static_cast<std::uint32_t>(far_address.size()),
                          process,
                          node,
                          locale};
  return concat(text_of(bytes_of(preamble)), agreed_settings, near_address, far_address);
}

Result<Card> Card::decode(std::string_view encoded) {
  const auto damaged = [] { return error(Code::kInvalidArgument, "its contact data is damaged"); };
  if (encoded.size() < sizeof(Preamble)) {
    return damaged();
  }
  const auto preamble = read_as<Preamble>(bytes_of_text(encoded));
  if (preamble.wire_version != kWireVersion) {
    return error(Code::kMismatch, "it speaks wire version ", preamble.wire_version,
                 " and this process version ", kWireVersion, "; run all ranks with the same Weft");
  }
  encoded.remove_prefix(sizeof(Preamble));
  if (encoded.size() !=
      std::size_t{preamble.settings_bytes} + preamble.near_address_bytes + preamble.far_address_bytes) {
    return damaged();
  }
  const auto take = [&](std::size_t size) {
    std::string piece(encoded.substr(0, size));
    encoded.remove_prefix(size);
    return piece;
  };
  return Card{preamble.process,
              preamble.node,
              preamble.locale,
              take(preamble.settings_bytes),
              take(preamble.near_address_bytes),
              take(preamble.far_address_bytes)};
}

}  // namespace weft
