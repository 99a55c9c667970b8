#pragma once

#include <span>

#include "host/messaging/messenger.h"

namespace weft {

// Plain collectives for set-up, in log n steps of tagged messages. A rank that meets a failure passes it on
// in place of its messages, so all ranks return.

// Why a rank that has not departed will still never take part, or success if it may.
using Absence = FunctionRef<Status(int rank)>;
inline constexpr auto kNeverAbsent = [](int /*rank*/) { return Status(); };

// `all` has room for one `mine` of each rank.
Status setup_allgather(Messenger& messenger, const Channel& channel, int tag, Bytes mine,
                       std::span<std::byte> all, Absence absence = kNeverAbsent);

inline Status setup_barrier(Messenger& messenger, const Channel& channel, int tag,
                            Absence absence = kNeverAbsent) {
  return setup_allgather(messenger, channel, tag, {}, {}, absence);
}

template <class T>
Result<std::vector<T>> setup_allgather(Messenger& messenger, const Channel& channel, int tag, const T& mine) {
  std::vector<T> all(static_cast<std::size_t>(channel.size()));
  WEFT_TRY(setup_allgather(messenger, channel, tag, bytes_of(mine), std::as_writable_bytes(std::span(all))));
  return all;
}

}  // namespace weft
