// The memory that kernels share with the library. Kernels are compiled against it, so any change needs a new
// version. Programs use weft/device.cuh instead.
//
//   a kernel                    its host                      the target's host         the target's GPU
//   Request --- pinned ring --> proxy --- batches, by lane --> Order --- pinned ring --> executor
//
// The executor is a kernel of Weft's, or any thread of the program that waits in a call. So neither host
// needs anything of CUDA while a kernel waits. Kernels only load and store pinned memory: PCIe has no
// atomics.

#pragma once

namespace weft::device::abi {

// NVRTC has no standard headers.
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

constexpr u32 kVersion = 2;

// ---- Operations

enum class Atomic : u8 { kAdd, kSwap, kCompareAndSwap, kAnd, kOr, kXor, kLoad };
enum class Number : u8 { kBits32, kBits64, kFloat, kDouble };
enum class Change : u8 { kNone, kSet, kAdd };
enum class Compare : u8 { kEqual, kNotEqual, kAtLeast, kGreater, kAtMost, kLess };

// ---- Requests, from kernels to the proxy
//
// A request takes consecutive tickets, one for each cell that its payload needs and at least one. It may be
// written once `ticket + cells - Board::freed <= cell_count`, at the first ticket's cell. The payload is
// contiguous even there where the ring wraps, and starts `skew` (0 to 15) bytes into its cell.
//
// Every word carries kValid, so the words need no order among themselves, and a payload needs a release. The
// proxy takes requests in the order of their tickets, and zeroes them before it frees them.
//
// A request that holds its cells gets an Answer, and they are freed only when the kernel releases that.

constexpr u32 kCellBytes = 256;
constexpr u32 kMostCells = 32;  // of one request, and the size of the payload's overhang
constexpr u64 kValid = 1ULL << 63;

// clang-format off
enum class Kind : u8 {
  //            detail         offset          first      second     holds
  kPutValue,  // bytes, 1 to 8  in the region   the value
  kPut,       //                in the region   bytes      skew
  kPutFrom,   //                in the region   bytes      source     if blocking; answered when it is free
  kGetValue,  // bytes, 1 to 8  in the region                         always; the answer has the value
  kGet,       //                in the region   bytes      skew       always; the data comes into its cells
  kGetTo,     //                in the region   bytes      destination, in global memory; holds if blocking
  kAtomic,    // see below      in the region   operand    expected   if it fetches
  kSignal,    // a Change       signal's index  value                 comes after all earlier ones to its rank
  kMessage,   //                                arguments' payload's  the cells hold the arguments, then the
              //                                bytes      bytes      payload from the next multiple of 16
  kFence,     // at each rank, earlier requests take effect before later ones
  kQuiet,     // always holds; answered when all earlier requests have taken effect, there and here
  kPutValueAndSignal,  // a kPutValue and then a kSignal, whose value is `second`; see below
};
// clang-format on

// Where a kPutValueAndSignal has the rest of its signal.
constexpr int kSignalChangeShift = 4;  // in the detail
constexpr int kSignalIndexShift = 40;  // in the offset

struct alignas(32) Request {
  u64 head;    // the fields below
  u64 offset;  // 61 bits, then the top bits of `first` and `second`
  u64 first;
  u64 second;
};

constexpr int kDetailShift = 4;   // 8 bits. An atomic's are Atomic | Number << 4.
constexpr int kRankShift = 12;    // 24 bits
constexpr int kObjectShift = 36;  // 16 bits: the number of a window, or of a message's handler
constexpr int kCellsShift = 52;   // 8 bits
constexpr u64 kHolds = 1ULL << 62;
constexpr u64 kFirstTopBit = 1ULL << 61;
constexpr u64 kSecondTopBit = 1ULL << 62;

struct alignas(32) Answer {
  u64 value;
  u64 ready;     // the host releases the ticket + 1
  u64 released;  // and the kernel releases the same
};

// ---- Orders, from the host to whoever holds Endpoint::executor_lock
//
// Orders may run in any order and side by side, except as kAfterAll and kSignal say. `Board::executed` counts
// those that have taken effect, and releases what they wrote to pinned memory.

struct alignas(32) Order {
  enum class Kind : u8 {
    kStore,   // the low 1 to 8 bytes of `value`, at any alignment
    kWrite,   // from the payload at the offset `value`, which is aligned like `address`, modulo 16
    kRead,    // to there
    kAtomic,  // if it fetches, the result replaces `value`
    kSignal,  // after all earlier orders; `detail` is a Change
  };
  static constexpr u8 kAfterAll = 1;  // it and all later ones come after all earlier orders
  static constexpr u8 kFetches = 2;

  Kind kind;
  u8 detail;  // as in a request
  u8 flags;
  u32 size_bytes;  // at most kMostCells * kCellBytes
  u8* address;
  u64 value;
  u64 expected;
};

// ---- Failures. The first one ends all waits of an endpoint, for good.

struct Report {
  enum class Cause : u32 {
    kAborted,  // by the host
    kTimeLimit,
    kDeserted,  // see Board::patience_ns and Endpoint::has_left
    kOutOfBounds,
    kMisaligned,
    kNoSuchRank,
    kNoSuchSignal,
    kMessageTooLarge,
    kWrongVersion,  // `actual` is the kernel's
    kMismatch,      // of a collective's stamps: `rank` has `actual` where this one has `expected`
    kBadOperator,   // for an allreduce's type; `expected` is its stamp
    kOverlap,       // of two groups' collectives in one rank
  };
  // What the thread was doing.
  enum class Call : u32 {
    kPut,
    kGet,
    kAtomic,
    kSignal,
    kMessage,
    kFence,
    kQuiet,
    kWaitForSignals,  // `count` of them from `index`; of several, `actual` is that of the first unmet one
    kWaitForElement,  // at the byte `index` of `window`
    kBarrier,
    kBroadcast,
    kAllreduce,
  };

  u64 ready;  // released last
  Cause cause;
  Call call;
  int rank;  // the target, or the rank that a collective waited for; -1 for none
  u32 window;
  u64 index;  // of the signal, or of the first byte
  u64 count;  // of signals or of bytes
  u64 limit;  // the size of the region, or of what else was exceeded
  Compare compare;
  bool is_signed;  // the next two
  u64 expected;
  u64 actual;
  u32 block;
  u32 thread;
};

// In pinned memory. Each line has one writing side.
struct Board {
  alignas(64) Report report;  // its place and its first two fields are the same in all versions
  alignas(64) u64 executed;

  alignas(64) u64 freed;      // tickets
  alignas(64) u64 published;  // orders
  u64 aborted;
  // Zero until all other ranks have left, after which all that they did has taken effect. A wait for a signal
  // or an element, which this rank may yet change, then fails when it has gone on for this much longer.
  u64 patience_ns;
};

// ---- What a kernel knows. All this is in device memory.

// One rank's part of a window.
struct alignas(32) Region {
  u8* memory;  // null unless loads and stores reach it
  u64 size_bytes;
  // From this size up, a transfer from or to global memory is a kPutFrom or a kGetTo.
  u32 least_reference_bytes;
  bool has_atomics;  // this GPU's atomics act in the region's domain
  // These two are about the rank. They stand here so that a put and its signal take one look.
  bool shares_context;  // its kernels run in this one's, so a fence of the GPU's scope reaches them
  u64* signals;         // null unless this GPU's atomics reach them
};

// Ways that a fence has to order.
enum Routes : u32 {
  kSomeQueued = 1,  // some access or signal takes the queue
  kSomeMixed = 2,   // and to a rank that others reach directly
};

constexpr u32 kBatchOrders = 256;

// One rank's end of a team.
struct Endpoint {
  Board* board;  // the same in all versions
  u64 failed;    // likewise; whoever sets it writes the report

  Request* requests;
  Answer* answers;
  u8* payload;
  u32 cell_count;     // a power of two, and at least 8
  u32 request_cells;  // the most that one request may take
  Order* orders;
  u8* order_payload;
  // By rank, and pinned. Once the host has released a 1, a collective's unmet wait for that rank fails.
  u64* has_left;
  u32 order_count;    // a power of two
  u32 routes;         // the host adds to them with each window
  u64 time_limit_ns;  // of one wait; 0 for none

  u64* signals;           // the program's, then kCollectiveSignalsPerRank for each rank
  const Region* scratch;  // of the collectives: window 0, zeroed at first
  void* network;          // room for a network that the GPU drives itself; null

  // Kernels change the rest.
  alignas(128) u64 next_ticket;
  alignas(128) u64 known_freed;
  u64 known_quiet;  // the requests before this ticket have taken effect
  alignas(128) u32 executor_lock;
  u64 executed;
  u64 left_since_ns;         // when a waiting thread first left orders to Weft's kernel; else 0
  alignas(128) u32 watcher;  // the lock of the one waiting thread that polls the board
  u64 grid_vote;             // names the grid that is telling its threads of a failure; else 0
  alignas(128) u64 collective_rounds;
  u32 collective_lock;  // of the group that is in a collective

  // The executor's. It takes no shared memory, of which the program's kernel may have left it none.
  alignas(128) Order batch[kBatchOrders];
  u32 batch_count;
};

// ---- Collectives
//
// A rank signals with a stamp, which is never 0 and tells its call.

enum class Collective : u8 { kBarrier = 1, kBroadcast, kAllreduce };
// The integers are unsigned and signed in turn, of 8, 16, 32 and 64 bits.
enum class Element : u8 { kFirstInteger, kHalf = 8, kBfloat16, kFloat, kDouble };

// The low bits are a Collective.
constexpr int kStampDetailShift = 2;  // 24 bits: a broadcast's root, or an allreduce's Element | Op << 8
constexpr int kStampSizeShift = 26;   // a broadcast's bytes, or an allreduce's elements

constexpr u32 kCollectiveSignalsPerRank = 2;
// Of each rank's scratch: the greater of the first, and the second for each rank.
constexpr u64 kScratchBytes = 256 << 10;
constexpr u64 kLeastScratchBytesPerRank = 128;

// ---- What a kernel takes by value

struct TeamHandle {
  u32 version;
  int rank;
  Endpoint* endpoint;  // the same place in all versions
  int size;
  u32 signal_count;  // the program's
};

struct WindowHandle {
  TeamHandle team;
  const Region* regions;  // by rank; all empty once the window has been freed
  u32 number;
};

}  // namespace weft::device::abi
