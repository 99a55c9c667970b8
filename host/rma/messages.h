// What an origin cannot do by loads and stores, it asks of the target. Everything to one peer leaves through
// one queue and arrives in order. A target carries out a message on host memory at once. Copies and updates
// on a GPU end later, so those, and all that follows them, wait in the origin's Backlog.
//
//   origin (Outbox)                               target (Responder)
//   a layout that the target lacks, in parts ---> validates and caches it
//   an access, in parts of one message each  ---> checks its bounds, and acts
//                                            <--- answers each part of one that has a result
//   flush                                    ---> once all earlier parts have ended, answers with the first
//                                                 put or accumulate that was refused or failed
//   pace, after every so many bytes          ---> answers then too, which bounds the backlog
//   lock                                     ---> answers when it is granted
//   unlock                                   --->
//
// Bytes that are on a GPU at either end travel as offers, so that they need not pass through the host. A put
// or a get is then a single part, and an update has parts of kMostUpdateBytes:
//
//   a part, with its operand on offer        ---> accepts it into the window, or into scratch for an update
//   accepts it into its buffer               <--- the answer, with the result on offer
//
// An origin that maps a region but cannot reach all the bytes by loads and stores sends these messages to
// itself, so the owner still has nothing to do.
//
// The network's own puts and gets need a key, which an origin asks for when it first could use one:
//
//   key                                      ---> exposes its memory, notes the origin, and answers
//                                            <--- closed, if the window is destroyed without a free()
//   forget, once its accesses have landed    ---> gives up the memory when all have forgotten it
//
// A rank that destroys its part tells only those who wait for it, so that it need not connect to all:
//
//   watch, once a wait has lasted a while    ---> notes the origin
//                                            <--- gone, once it has closed and its own accesses have landed

#pragma once

#include <cstdint>

#include "host/engine/lane.h"
#include "host/rma/access.h"
#include "host/rma/control.h"

namespace weft::rma {

enum : HandlerId {
  kLayoutHandler = kFirstRmaHandler,
  kAccessHandler,
  kCommandHandler,
  kAnswerHandler,
  kEndOfHandlers,
};

// Its payload is the next part of the encoded layout.
struct LayoutHeader {
  std::uint32_t slot = 0;
  std::uint32_t is_last = 0;
};
static_assert(sizeof(LayoutHeader) == 8);

constexpr std::uint32_t kNoLayout = ~std::uint32_t{0};

// Its payload is the operand for `length` packed bytes from `position` on.
struct AccessHeader {
  WindowId window{};
  std::int64_t offset_bytes = 0;
  std::uint64_t size_bytes = 0;  // of the whole access
  std::uint64_t position = 0;
  std::uint64_t length = 0;
  std::int32_t target_rank = 0;
  std::uint32_t layout_slot = kNoLayout;
  std::uint32_t ticket = 0;
  std::uint32_t by_offer : 1 = 0;    // the operand and the result are offered, and are no payloads
  std::uint32_t orderings : 31 = 0;  // it waits for the window's earlier parts that have another count
  Effect effect;

  bool is_last() const { return position + length == size_bytes; }
};
static_assert(sizeof(AccessHeader) == 80);

// The same for a whole contiguous access with no notice. It shares one cache line with a small operand.
struct ShortAccessHeader {
  WindowId window{};
  std::int64_t offset_bytes = 0;
  std::uint32_t size_bytes = 0;
  std::int32_t target_rank = 0;
  std::uint32_t ticket = 0;
  std::uint32_t orderings = 0;
  Action action = Action::kPut;
  Update update;

  static bool can_stand_for(const AccessHeader& header) {
    return header.length == header.size_bytes && !header.by_offer && header.layout_slot == kNoLayout &&
           header.effect.notice.kind == Notice::Kind::kNone;
  }
  static ShortAccessHeader of(const AccessHeader& header) {
    return {.window = header.window,
            .offset_bytes = header.offset_bytes,
            .size_bytes = static_cast<std::uint32_t>(header.size_bytes),
            .target_rank = header.target_rank,
            .ticket = header.ticket,
            .orderings = header.orderings,
            .action = header.effect.action,
            .update = header.effect.update};
  }
  AccessHeader in_full() const {
    return {.window = window,
            .offset_bytes = offset_bytes,
            .size_bytes = size_bytes,
            .length = size_bytes,
            .target_rank = target_rank,
            .ticket = ticket,
            .orderings = orderings,
            .effect = {.action = action, .update = update}};
  }
};
static_assert(sizeof(ShortAccessHeader) == 40);

struct Command {
  enum class Kind : std::uint8_t {
    kFlush,
    kLock,
    kKey,
    kPace,
    kUnlock,
    kForget,
    kClosed,
    kPost,
    kComplete,
    kWatch,
    kGone
  };

  Kind kind = Kind::kFlush;
  LockName lock = LockName::kRegion;
  Role role = Role::kAlone;
  bool passes_queue = false;
  std::int32_t sender = 0;  // its rank in the window
  WindowId window{};
  std::uint64_t ticket = 0;  // in a kWatch, the rank of the target

  bool is_answered() const { return kind <= Kind::kPace; }
};
static_assert(sizeof(Command) == 24);

constexpr std::uint32_t kPaceTicket = ~std::uint32_t{0};

// Its payload is the result, the key, or the message of a failure.
struct AnswerHeader {
  std::uint32_t ticket = 0;
  Code code = Code::kOk;
  std::uint64_t position = 0;  // for a key, the address of the region
};
static_assert(sizeof(AnswerHeader) == 16);

}  // namespace weft::rma
