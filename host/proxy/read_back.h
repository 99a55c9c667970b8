#pragma once

#include "host/proxy/streams.h"

namespace weft::proxy {

// Carries out a kPutFrom whose source the network does not take: orders read it, and the stream carries it.
class ReadBack {
 public:
  explicit ReadBack(Core& core) : core_(core) {}

  bool has_begun() const { return ordered_bytes_ != 0; }
  // Called with the same request until it gives true: all is then in the stream, and the source is free.
  bool put(Stream& stream, const KernelRequest& request);

 private:
  Core& core_;
  std::size_t ordered_bytes_ = 0;
  std::size_t added_bytes_ = 0;
};

}  // namespace weft::proxy
