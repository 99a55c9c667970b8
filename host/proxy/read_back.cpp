#include "host/proxy/read_back.h"

#include <bit>

namespace weft::proxy {
namespace {

// Bounds what has been read and finds no room in the stream.
constexpr std::size_t kMostAheadBytes = 256 * kKiB;

}  // namespace

bool ReadBack::put(Stream& stream, const KernelRequest& request) {
  const std::size_t added =
      Streams::put(stream, request.object, request.offset + added_bytes_, core_.own_reads.all());
  core_.own_reads.pop(added);
  added_bytes_ += added;
  if (added_bytes_ == request.first) {
    ordered_bytes_ = added_bytes_ = 0;
    return true;
  }
  auto* const source = std::bit_cast<std::byte*>(request.second);
  while (ordered_bytes_ != request.first && ordered_bytes_ - added_bytes_ < kMostAheadBytes) {
    const std::size_t piece =
        core_.orders->read(source + ordered_bytes_, request.first - ordered_bytes_, Core::kOwnReader, 0);
    if (piece == 0) {
      break;
    }
    ordered_bytes_ += piece;
  }
  return false;
}

}  // namespace weft::proxy
