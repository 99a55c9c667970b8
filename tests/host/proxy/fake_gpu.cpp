#include "tests/host/proxy/fake_gpu.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "host/proxy/pinned.h"
#include "host/proxy/wire.h"

namespace weft::test {
namespace {

using proxy::load_acquire;
using proxy::store_release;

constexpr std::size_t kMostSkew = 15;

template <class Word>
std::uint64_t update(abi::u8* address, const abi::Order& order) {
  const std::atomic_ref word(*reinterpret_cast<Word*>(address));
  const Word old = word.load();
  word.store(static_cast<Word>(atomic_result(order.detail, old, order.value, order.expected)));
  return old;
}

}  // namespace

std::uint64_t atomic_result(std::uint8_t detail, std::uint64_t old, std::uint64_t operand,
                            std::uint64_t expected) {
  const proxy::AtomicDetail atomic(detail);
  const auto as_float = [](std::uint64_t bits) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  };
  const std::uint64_t mask = ~std::uint64_t{0} >> (64 - 8 * atomic.size_bytes());
  if (atomic.number == abi::Number::kFloat) {
    return std::bit_cast<std::uint32_t>(as_float(old) + as_float(operand));
  }
  if (atomic.number == abi::Number::kDouble) {
    return std::bit_cast<std::uint64_t>(std::bit_cast<double>(old) + std::bit_cast<double>(operand));
  }
  const std::array results{
      old + operand, operand, old == expected ? operand : old, old & operand, old | operand,
      old ^ operand, old};
  return results.at(static_cast<std::size_t>(atomic.operation)) & mask;
}

FakeGpu::FakeGpu(std::size_t cell_count, std::uint64_t seed)
    : requests_(cell_count),
      answers_(cell_count),
      payload_((cell_count + abi::kMostCells) * abi::kCellBytes),
      orders_(cell_count),
      order_payload_(cell_count * abi::kCellBytes),
      signals_(kSignalCount),
      memory_{&board_, requests_, answers_, payload_, orders_, order_payload_, signals_, has_left_},
      random_(seed),
      executor_([this] { run_executor(); }) {}

FakeGpu::~FakeGpu() {
  {
    const std::lock_guard held(mutex_);
    is_ending_ = true;
  }
  changed_.notify_one();
  executor_.join();
}

// ---- Kernels

bool FakeGpu::wait_until(FunctionRef<bool()> done) {
  while (!done()) {
    if (load_acquire(board_.aborted) != 0) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::microseconds(30));
  }
  return true;
}

std::uint64_t FakeGpu::send(const Request& request, Bytes payload, std::span<std::byte> returned) {
  const std::uint64_t cells =
      std::max<std::size_t>(1, divide_up(std::max(payload.size(), returned.size()), abi::kCellBytes));
  const std::uint64_t ticket = next_ticket_.fetch_add(cells);
  if (!wait_until([&] { return ticket + cells - load_acquire(board_.freed) <= requests_.size(); })) {
    return 0;
  }
  const std::size_t index = ticket % requests_.size();
  std::byte* const place = &payload_[index * abi::kCellBytes];
  copy_bytes(place, payload.data(), payload.size());

  abi::Request& cell = requests_[index];
  store_release(cell.head, abi::kValid | static_cast<abi::u64>(request.kind) |
                               abi::u64{request.detail} << abi::kDetailShift |
                               static_cast<abi::u64>(request.rank) << abi::kRankShift |
                               abi::u64{request.object} << abi::kObjectShift | cells << abi::kCellsShift |
                               (request.holds ? abi::kHolds : 0));
  store_release(cell.second, abi::kValid | request.second);
  store_release(cell.offset, abi::kValid | request.offset |
                                 (request.first >= abi::kValid ? abi::kFirstTopBit : 0) |
                                 (request.second >= abi::kValid ? abi::kSecondTopBit : 0));
  store_release(cell.first, abi::kValid | request.first);

  abi::Answer& answer = answers_[index];
  if (!request.holds || !wait_until([&] { return load_acquire(answer.ready) == ticket + 1; })) {
    return 0;
  }
  copy_bytes(returned.data(), place, returned.size());
  const std::uint64_t value = answer.value;
  store_release(answer.released, ticket + 1);
  return value;
}

void FakeGpu::put_value(int rank, std::uint32_t window, std::uint64_t offset, std::uint64_t value,
                        std::uint8_t size_bytes) {
  send({abi::Kind::kPutValue, rank, window, offset, value, 0, size_bytes});
}

void FakeGpu::put(int rank, std::uint32_t window, std::uint64_t offset, Bytes data) {
  for (std::size_t done = 0; done < data.size();) {
    const std::size_t skew = (offset + done) % (kMostSkew + 1);
    const Bytes piece = data.subspan(done, std::min(data.size() - done, most_request_bytes() - kMostSkew));
    std::vector<std::byte> cells(skew + piece.size());
    copy_bytes(&cells[skew], piece.data(), piece.size());
    send({abi::Kind::kPut, rank, window, offset + done, piece.size(), skew}, cells);
    done += piece.size();
  }
}

void FakeGpu::get(int rank, std::uint32_t window, std::uint64_t offset, std::span<std::byte> destination) {
  for (std::size_t done = 0; done < destination.size();) {
    const std::size_t skew = (offset + done) % (kMostSkew + 1);
    const std::size_t piece = std::min(destination.size() - done, most_request_bytes() - kMostSkew);
    std::vector<std::byte> cells(skew + piece);
    send({abi::Kind::kGet, rank, window, offset + done, piece, skew, 0, true}, {}, cells);
    copy_bytes(&destination[done], &cells[skew], piece);
    done += piece;
  }
}

void FakeGpu::add_to_signal(int rank, std::uint32_t signal, std::uint64_t value) {
  send({abi::Kind::kSignal, rank, 0, signal, value, 0, static_cast<std::uint8_t>(abi::Change::kAdd)});
}

void FakeGpu::put_value_and_add(int rank, std::uint32_t window, std::uint64_t offset, std::uint32_t value,
                                std::uint32_t signal, std::uint64_t addend) {
  constexpr auto kDetail = sizeof(value) | static_cast<unsigned>(abi::Change::kAdd)
                                               << abi::kSignalChangeShift;
  send({abi::Kind::kPutValueAndSignal, rank, window, offset | std::uint64_t{signal} << abi::kSignalIndexShift,
        value, addend, kDetail});
}

std::uint64_t FakeGpu::signal(std::uint32_t index) {
  return load_acquire(signals_[index]);
}

bool FakeGpu::wait_for_signal(std::uint32_t index, std::uint64_t least) {
  return wait_until([&] { return signal(index) >= least; });
}

void FakeGpu::report(const abi::Report& report) {
  constexpr std::size_t kSkipped = sizeof(report.ready);
  std::memcpy(reinterpret_cast<std::byte*>(&board_.report) + kSkipped, bytes_of(report).data() + kSkipped,
              sizeof(report) - kSkipped);
  store_release(board_.report.ready, 1);
}

// ---- The executor

void FakeGpu::execute_soon() {
  const std::lock_guard held(mutex_);
  is_asked_ = true;
  changed_.notify_one();
}

void FakeGpu::hold_executor(bool is_held) {
  const std::lock_guard held(mutex_);
  is_held_ = is_held;
  changed_.notify_one();
}

void FakeGpu::run_executor() {
  std::unique_lock held(mutex_);
  std::uint64_t executed = 0;
  while (true) {
    changed_.wait(held, [&] { return is_ending_ || (is_asked_ && !is_held_); });
    if (is_ending_) {
      return;
    }
    is_asked_ = false;
    const std::uint64_t published = load_acquire(board_.published);
    held.unlock();
    EXPECT_LE(published - executed, orders_.size());
    while (executed < published) {
      executed = execute_some(executed, published);
      store_release(board_.executed, executed);
    }
    held.lock();
  }
}

// Executes orders up to the next barrier, and gives the number of that.
std::uint64_t FakeGpu::execute_some(std::uint64_t first, std::uint64_t end) {
  std::vector<abi::Order*> transfers;
  std::vector<abi::Order*> atomics;
  std::vector<abi::Order*> signals;
  std::uint64_t next = first;
  for (; next < end; ++next) {
    abi::Order& order = orders_[next % orders_.size()];
    if (next != first && (order.flags & abi::Order::kAfterAll) != 0) {
      break;
    }
    (order.kind == abi::Order::Kind::kSignal   ? signals
     : order.kind == abi::Order::Kind::kAtomic ? atomics
                                               : transfers)
        .push_back(&order);
  }
  std::shuffle(transfers.begin(), transfers.end(), random_);
  if (random_() % 2 == 0) {
    std::swap(transfers, atomics);
  }
  for (const std::vector<abi::Order*>& some : {transfers, atomics, signals}) {
    std::for_each(some.begin(), some.end(), [&](abi::Order* order) { execute(*order); });
  }
  return next;
}

void FakeGpu::execute(abi::Order& order) {
  using Kind = abi::Order::Kind;
  if (order.kind == Kind::kStore) {
    std::memcpy(order.address, &order.value, order.detail);
  } else if (order.kind == Kind::kAtomic) {
    const std::uint64_t old = proxy::AtomicDetail(order.detail).size_bytes() == 4
                                  ? update<std::uint32_t>(order.address, order)
                                  : update<std::uint64_t>(order.address, order);
    order.value = (order.flags & abi::Order::kFetches) != 0 ? old : order.value;
  } else if (order.kind == Kind::kSignal) {
    auto& signal = *reinterpret_cast<abi::u64*>(order.address);
    store_release(
        signal,
        order.value + (order.detail == static_cast<abi::u8>(abi::Change::kAdd) ? load_acquire(signal) : 0));
  } else {
    ASSERT_LE(order.value + order.size_bytes, order_payload_.size());
    ASSERT_EQ(order.value % 16, reinterpret_cast<std::uintptr_t>(order.address) % 16);
    void* const payload = &order_payload_[order.value];
    const bool writes = order.kind == Kind::kWrite;
    std::memcpy(writes ? order.address : payload, writes ? payload : order.address, order.size_bytes);
  }
}

}  // namespace weft::test
