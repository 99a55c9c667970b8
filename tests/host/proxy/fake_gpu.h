#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <random>
#include <thread>
#include <vector>

#include "host/base/bytes.h"
#include "host/base/function_ref.h"
#include "host/proxy/gpu.h"

namespace weft::test {

namespace abi = device::abi;

// A GPU made of threads. Any thread is a kernel's thread, and one of its own executes orders when it is asked
// to, in a seeded order that is as bad as weft/device/abi.h allows. Its memory is the host's.
class FakeGpu final : public proxy::Gpu {
 public:
  static constexpr std::size_t kSignalCount = 4;

  struct Request {
    abi::Kind kind = abi::Kind::kFence;
    int rank = 0;
    std::uint32_t object = 0;
    std::uint64_t offset = 0;
    std::uint64_t first = 0;
    std::uint64_t second = 0;
    std::uint8_t detail = 0;
    bool holds = false;
  };

  // Both rings have `cell_count` places.
  FakeGpu(std::size_t cell_count, std::uint64_t seed);
  FakeGpu(const FakeGpu&) = delete;
  FakeGpu& operator=(const FakeGpu&) = delete;
  ~FakeGpu();

  const Memory& memory() const override { return memory_; }
  void execute_soon() override;
  Status failure() override { return has_faulted_ ? error(Code::kSystem, "a kernel has faulted") : Status(); }
  Buffer classify(std::byte* address, std::size_t size_bytes) override { return {address, size_bytes}; }
  Status flush_network_writes() override { return {}; }

  // ---- A kernel's calls. They give up when the team has failed.

  // `payload` fills the cells from their start. Gives the answer of a request that holds its cells, and
  // copies them to `returned`.
  std::uint64_t send(const Request& request, Bytes payload = {}, std::span<std::byte> returned = {});
  void put_value(int rank, std::uint32_t window, std::uint64_t offset, std::uint64_t value,
                 std::uint8_t size_bytes = 8);
  void put(int rank, std::uint32_t window, std::uint64_t offset, Bytes data);
  void get(int rank, std::uint32_t window, std::uint64_t offset, std::span<std::byte> destination);
  void add_to_signal(int rank, std::uint32_t signal, std::uint64_t value);
  void put_value_and_add(int rank, std::uint32_t window, std::uint64_t offset, std::uint32_t value,
                         std::uint32_t signal, std::uint64_t addend);
  void fence() { send({abi::Kind::kFence}); }
  void quiet() { send({.kind = abi::Kind::kQuiet, .holds = true}); }
  bool wait_until(FunctionRef<bool()> done);
  bool wait_for_signal(std::uint32_t index, std::uint64_t least);
  void report(const abi::Report& report);

  // ---- For tests

  abi::Board& board() { return board_; }
  std::uint64_t signal(std::uint32_t index);
  void hold_executor(bool is_held);
  void fault() { has_faulted_ = true; }

 private:
  std::size_t most_request_bytes() const {
    return std::min<std::size_t>(requests_.size() / 2, abi::kMostCells) * abi::kCellBytes;
  }
  void run_executor();
  std::uint64_t execute_some(std::uint64_t first, std::uint64_t end);
  void execute(abi::Order& order);

  abi::Board board_{};
  std::vector<abi::Request> requests_;
  std::vector<abi::Answer> answers_;
  std::vector<std::byte> payload_;
  std::vector<abi::Order> orders_;
  std::vector<std::byte> order_payload_;
  std::vector<abi::u64> signals_;
  std::array<abi::u64, 64> has_left_{};
  Memory memory_;
  std::atomic<std::uint64_t> next_ticket_ = 0;
  std::atomic<bool> has_faulted_ = false;

  std::mt19937_64 random_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_asked_ = false;
  bool is_held_ = false;
  bool is_ending_ = false;
  std::thread executor_;
};

// What an atomic makes of an element.
std::uint64_t atomic_result(std::uint8_t detail, std::uint64_t old, std::uint64_t operand,
                            std::uint64_t expected);

}  // namespace weft::test
