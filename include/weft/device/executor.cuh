// Executes the host's orders, under Endpoint::executor_lock.
//
// A thread of the program that waits takes a few small orders at once, which is far quicker than a launch. It
// leaves more than that to Weft's own kernel, unless that does not come: a lazy load, a cudaFree or a full
// card can hold it back until the waiting kernel has ended.
//
// Every order comes after a fence that follows the read of Board::published. So a value or a signal that it
// writes releases all that the host knew, as it would have on the direct path.

#pragma once

#include "weft/device/copy.cuh"
#include "weft/device/groups.cuh"
#include "weft/device/updates.cuh"

namespace weft::device::detail {

using abi::Order;

// The low half of an order's number is enough.
__device__ __forceinline__ Order* order_at(const Endpoint* endpoint, u32 number) {
  return endpoint->orders + (number & (endpoint->order_count - 1));
}

// Plain loads of one line share a trip over the link. Atomic ones would go one after the other.
__device__ __forceinline__ Order read_order(const Endpoint* endpoint, u32 number) {
  const u64* words = reinterpret_cast<const u64*>(order_at(endpoint, number));
  const WordPair pairs[] = {load_pair(words), load_pair(words + 2)};
  Order order;
  memcpy(&order, pairs, sizeof(order));
  return order;
}

__device__ __forceinline__ bool is_copy(const Order& order) {
  return order.kind == Order::Kind::kWrite || order.kind == Order::Kind::kRead;
}

template <u32 kInFlight>
__device__ __forceinline__ void execute_copy(const Endpoint* endpoint, const Order& order, u32 thread,
                                             u32 threads) {
  u8* payload = endpoint->order_payload + order.value;
  const bool writes = order.kind == Order::Kind::kWrite;
  copy_alike<kInFlight>(known_global(writes ? order.address : payload),
                        known_global(writes ? payload : order.address), order.size_bytes, thread, threads);
}

__device__ __forceinline__ void execute_atomic(const Endpoint* endpoint, const Order& order, u32 number) {
  const auto atomic = static_cast<Atomic>(order.detail & 15);
  const auto type = static_cast<Number>(order.detail >> 4);
  const bool fetches = (order.flags & Order::kFetches) != 0;
  if (!fetches && can_go_without_fetch(atomic)) {
    update(order.address, atomic, type, order.value);
    return;
  }
  const u64 old = fetch_and_update(order.address, atomic, type, order.value, order.expected);
  if (fetches) {
    store_relaxed(&order_at(endpoint, number)->value, old);
  }
}

__device__ __forceinline__ void execute_signal(const Order& order) {
  update_signal(reinterpret_cast<u64*>(order.address), static_cast<abi::Change>(order.detail), order.value);
}

// The fence also serves the release of the lock.
__device__ __forceinline__ void announce_executed(Endpoint* endpoint, u64 executed) {
  store_relaxed(&endpoint->executed, executed);
  fence_system();
  store_relaxed(&endpoint->board->executed, executed);
}

// ---- By one thread

constexpr u32 kMostOrdersOfThread = 16;
constexpr u32 kMostCopyBytesOfThread = 256;
constexpr u64 kPatienceWithKernelNs = 100'000;

__device__ __forceinline__ void leave_to_kernel(Endpoint* endpoint) {
  atomicCAS(known_global(&endpoint->left_since_ns), 0ULL, now_ns());
}

__device__ __forceinline__ bool is_kernel_overdue(const Endpoint* endpoint) {
  const u64 since_ns = load_relaxed(&endpoint->left_since_ns);
  return since_ns != 0 && now_ns() - since_ns > kPatienceWithKernelNs;
}

__device__ __forceinline__ void execute_alone(const Endpoint* endpoint, const Order& order, u32 number) {
  if ((order.flags & Order::kAfterAll) != 0) {
    fence_system();
  }
  if (order.kind == Order::Kind::kStore) {
    store_value(order.address, order.value, order.size_bytes);
  } else if (order.kind == Order::Kind::kSignal) {
    fence_gpu();  // only this GPU reads its signals
    execute_signal(order);
  } else if (order.kind == Order::Kind::kAtomic) {
    execute_atomic(endpoint, order, number);
  } else {
    if (order.kind == Order::Kind::kWrite) {
      prefetch(endpoint->order_payload + order.value, order.size_bytes);
    }
    execute_copy<2>(endpoint, order, 0, 1);
  }
}

// Gives the number of the first order that it has left.
__device__ __forceinline__ u32 execute_some(Endpoint* endpoint, u32 number, u32 published) {
  const bool is_on_its_own = is_kernel_overdue(endpoint);
  if (published - number > kMostOrdersOfThread && !is_on_its_own) {
    leave_to_kernel(endpoint);
    return number;
  }
  u32 end = number + least(published - number, kMostOrdersOfThread);
#pragma unroll 1
  for (; number != end; ++number) {
    const Order order = read_order(endpoint, number);
    // A value and its signal take one trip over the link.
    const Order next = number + 1 != end ? read_order(endpoint, number + 1) : Order{};
    if (order.kind == Order::Kind::kStore && next.kind == Order::Kind::kSignal) {
      execute_alone(endpoint, order, number++);
      execute_alone(endpoint, next, number);
      continue;
    }
    if (is_copy(order) && order.size_bytes > kMostCopyBytesOfThread) {
      if (!is_on_its_own) {
        leave_to_kernel(endpoint);
        break;
      }
      end = number + 1;
    }
    execute_alone(endpoint, order, number);
  }
  return number;
}

// It never waits, and its work is bounded. The caller has read `published` from the board.
__device__ __forceinline__ void help_with_orders(Endpoint* endpoint, u32 published) {
  const auto are_orders_left = [&](u32 executed) { return static_cast<int>(published - executed) > 0; };
  if (!are_orders_left(load_relaxed(&endpoint->executed)) ||
      atomicCAS(known_global(&endpoint->executor_lock), 0U, 1U) != 0) {
    return;
  }
  fence_system();
  const u32 first = load_relaxed(&endpoint->executed);
  const u32 end = are_orders_left(first) ? execute_some(endpoint, first, published) : first;
  const u64 executed = load_relaxed(&endpoint->executed);
  if (const u32 count = end - static_cast<u32>(executed); count != 0) {
    if (end == published) {
      store_relaxed(&endpoint->left_since_ns, 0);
    }
    announce_executed(endpoint, executed + count);
  }
  unlock(&endpoint->executor_lock);
}

// ---- By a block

constexpr u32 kMostCopyBytesOfLane = 64;

// Orders of the batch that may run side by side, but for their signals.
struct Stretch {
  const Order* orders;
  u32 count;
  u64 first_number;
};

__device__ __forceinline__ void execute_small_orders(const Endpoint* endpoint, const Stretch& stretch,
                                                     u32 thread, u32 threads) {
#pragma unroll 1
  for (u32 index = thread; index < stretch.count; index += threads) {
    const Order order = stretch.orders[index];
    if (order.kind == Order::Kind::kStore) {
      fence_system();
      store_value(order.address, order.value, order.size_bytes);
    } else if (is_copy(order) && order.size_bytes <= kMostCopyBytesOfLane) {
      execute_copy<2>(endpoint, order, 0, 1);
    }
  }
}

__device__ __forceinline__ void execute_large_copies(const Endpoint* endpoint, const Stretch& stretch,
                                                     u32 thread, u32 threads) {
  // A few orders get several warps each.
  const u32 warps = threads / kWarpThreads;
  const u32 width = (stretch.count < warps ? warps / stretch.count : 1) * kWarpThreads;
#pragma unroll 1
  for (u32 index = thread / width; index < stretch.count; index += warps) {
    const Order order = stretch.orders[index];
    if (is_copy(order) && order.size_bytes > kMostCopyBytesOfLane) {
      execute_copy<4>(endpoint, order, thread % width, width);
    }
  }
}

// Those on one element all fall to one warp's first lane, and so keep their order.
__device__ __forceinline__ void execute_atomics(const Endpoint* endpoint, const Stretch& stretch, u32 warp,
                                                u32 warps) {
  bool has_fenced = false;
#pragma unroll 1
  for (u32 index = 0; index < stretch.count; ++index) {
    const Order& order = stretch.orders[index];
    if (order.kind == Order::Kind::kAtomic &&
        static_cast<u32>(address_of(order.address) / 8) % warps == warp) {
      if (!has_fenced) {
        fence_system();
        has_fenced = true;
      }
      execute_atomic(endpoint, order, stretch.first_number + index);
    }
  }
}

// Later orders need not wait for a signal, so all of a stretch's come at its end.
__device__ __forceinline__ void execute_signals(const Stretch& stretch) {
  const u8* previous = nullptr;
#pragma unroll 1
  for (u32 index = 0; index < stretch.count; ++index) {
    const Order& order = stretch.orders[index];
    if (order.kind == Order::Kind::kSignal) {
      if (order.address != previous) {
        fence_gpu();
        previous = order.address;
      }
      execute_signal(order);
    }
  }
}

// What a batch has, so that no thread goes through it in vain.
struct Contents {
  bool has_barriers = false;
  bool has_atomics = false;
  bool has_signals = false;
  bool has_large_copies = false;
};

template <class Group>
__device__ __forceinline__ Contents fetch_batch(const Group& block, Endpoint* endpoint,
                                                const Stretch& batch) {
  Contents own;
  for (u32 index = rank_in(block); index < batch.count; index += size_of(block)) {
    const Order order = read_order(endpoint, batch.first_number + index);
    endpoint->batch[index] = order;
    own.has_barriers |= index != 0 && (order.flags & Order::kAfterAll) != 0;
    own.has_atomics |= order.kind == Order::Kind::kAtomic;
    own.has_signals |= order.kind == Order::Kind::kSignal;
    own.has_large_copies |= is_copy(order) && order.size_bytes > kMostCopyBytesOfLane;
  }
  block.sync();
  return {!block.all(!own.has_barriers), !block.all(!own.has_atomics), !block.all(!own.has_signals),
          !block.all(!own.has_large_copies)};
}

template <class Group>
__device__ __forceinline__ void execute_batch(const Group& block, Endpoint* endpoint, const Stretch& batch) {
  const u32 thread = rank_in(block);
  const u32 threads = size_of(block);
  const Contents contents = fetch_batch(block, endpoint, batch);
  for (u32 begin = 0, end = 0; begin != batch.count; begin = end) {
    end = contents.has_barriers ? begin + 1 : batch.count;
    while (end != batch.count && (batch.orders[end].flags & Order::kAfterAll) == 0) {
      ++end;
    }
    const Stretch stretch{batch.orders + begin, end - begin, batch.first_number + begin};
    execute_small_orders(endpoint, stretch, thread, threads);
    if (contents.has_large_copies) {
      execute_large_copies(endpoint, stretch, thread, threads);
    }
    if (contents.has_atomics && thread % kWarpThreads == 0) {
      execute_atomics(endpoint, stretch, thread / kWarpThreads, threads / kWarpThreads);
    }
    block.sync();
    if (contents.has_signals && thread == 0) {
      execute_signals(stretch);
    }
    block.sync();
  }
}

// Whoever has the lock soon gives it up. False if no orders are left by then.
__device__ __forceinline__ bool take_over(Endpoint* endpoint) {
  while (!try_lock(&endpoint->executor_lock)) {
    atomicExch(known_global(&endpoint->left_since_ns), 0ULL);  // so that waiting threads leave the rest alone
    if (load_relaxed(&endpoint->board->published) <= load_relaxed(&endpoint->executed)) {
      return false;
    }
  }
  fence_gpu();
  store_relaxed(&endpoint->left_since_ns, 0);
  return true;
}

// For a block of whole warps. It returns when no orders are left.
template <class Group>
__device__ void execute_orders(const Group& block, Endpoint* endpoint) {
  const bool leads = rank_in(block) == 0;
  if (!agree(block, endpoint, !leads || take_over(endpoint))) {
    return;
  }
  while (true) {
    if (leads) {
      const u64 left = load_acquire(&endpoint->board->published) - load_relaxed(&endpoint->executed);
      endpoint->batch_count = least<u64>(left, abi::kBatchOrders);
    }
    block.sync();
    const Stretch batch{endpoint->batch, endpoint->batch_count, load_relaxed(&endpoint->executed)};
    if (batch.count == 0) {
      break;
    }
    execute_batch(block, endpoint, batch);
    if (leads) {
      announce_executed(endpoint, batch.first_number + batch.count);
    }
  }
  block.sync();
  if (leads) {
    unlock(&endpoint->executor_lock);
  }
}

}  // namespace weft::device::detail
