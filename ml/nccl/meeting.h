// The ranks of a new communicator meet at a listener in the process that made the unique id. The id holds its
// address and a random secret. Each all-gather is one exchange on a rank's TCP connection:
//
//   rank:      Request, text   ------>   listener: keeps it, if it has the secret
//              <------   Reply, the texts of all ranks or a failure, once all have sent theirs

#pragma once

#include <array>
#include <atomic>

#include "host/sockets/address.h"
#include "ml/group/rendezvous.h"
#include "ml/nccl/outcome.h"

namespace weft::ml::nccl {

using Secret = std::array<std::uint64_t, 2>;

// What a unique id holds.
struct Invitation {
  static constexpr std::uint64_t kMagic = 0x3164692d74666577;  // "weft-id1"

  std::uint64_t magic = kMagic;
  Secret secret{};
  SocketAddress address;
};
static_assert(sizeof(Invitation) <= sizeof(UniqueId));

struct Request {
  enum class Kind : std::uint32_t {
    kText,
    kGiveUp,   // fails the meeting, and names those who are missing
    kDismiss,  // nobody will come
  };
  static constexpr std::uint32_t kMostTextBytes = 1 << 16;

  Secret secret{};
  Kind kind = Kind::kText;
  std::int32_t rank = 0;
  std::int32_t size = 0;
  std::uint32_t text_bytes = 0;
};
static_assert(sizeof(Request) == 32);

struct Reply {
  std::uint64_t code = 0;
  std::uint64_t text_bytes = 0;
};

// Starts a listener, which ends when its ranks have come and gone. (listener.cpp)
Result<UniqueId> open_meeting();

// These two are in visitor.cpp.
Result<std::unique_ptr<Rendezvous>> meet_at(const UniqueId& id, int rank, int size, Timeout timeout,
                                            std::shared_ptr<const std::atomic<bool>> is_cancelled);
void dismiss_meeting(const UniqueId& id);

// Blocks, but raises no signal.
Status send_all(int socket, std::string_view bytes);

}  // namespace weft::ml::nccl
