#pragma once

#include <span>

#include "host/messaging/messenger.h"

namespace weft {

// Plain collectives for set-up, in log n steps of tagged messages. A rank that meets a failure passes it on
// in place of its messages, so all ranks return.

// `all` has room for one `mine` of each rank.
Status setup_allgather(Messenger& messenger, const Channel& channel, int tag, Bytes mine,
                       std::span<std::byte> all);

inline Status setup_barrier(Messenger& messenger, const Channel& channel, int tag) {
  return setup_allgather(messenger, channel, tag, {}, {});
}

template <class T>
Result<std::vector<T>> setup_allgather(Messenger& messenger, const Channel& channel, int tag, const T& mine) {
  std::vector<T> all(static_cast<std::size_t>(channel.size()));
  WEFT_TRY(setup_allgather(messenger, channel, tag, bytes_of(mine), std::as_writable_bytes(std::span(all))));
  return all;
}

}  // namespace weft
