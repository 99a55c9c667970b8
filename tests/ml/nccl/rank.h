#pragma once

// What the scenarios share. They use NVIDIA's own nccl.h, so they check the binary interface too.

#include <nccl.h>

#include <atomic>
#include <functional>
#include <span>
#include <vector>

#include "tests/device/expect.h"

namespace weft::test {

// In memory that all ranks share.
struct Board {
  static constexpr int kSlots = 64;

  ncclUniqueId ids[kSlots];
  std::atomic<bool> has_id[kSlots];
  std::atomic<bool> events[kSlots];
};

// A process or a thread, which has chosen its GPU.
class Rank {
 public:
  Rank(Board& board, int its_rank, int its_size);
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;

  // Rank 0 makes it. All ranks ask equally often.
  ncclUniqueId next_id();
  ncclComm_t init();
  void tell(int event) { board_.events[event] = true; }
  void wait_for(int event) const;

  // Waits for the stream.
  void finish() const { check(cudaStreamSynchronize(stream), "cudaStreamSynchronize"); }

  const int rank;
  const int size;
  int gpu = 0;
  cudaStream_t stream = nullptr;

 private:
  Board& board_;
  int ids_ = 0;
};

void check(ncclResult_t result, const char* call = "a call of NCCL's");
void expect_error(ncclResult_t result, ncclResult_t expected, std::initializer_list<std::string_view> parts);
ncclResult_t async_error_of(ncclComm_t comm);
// Polls until that is no longer `known`.
ncclResult_t wait_for_change(ncclComm_t comm, ncclResult_t known);

using Numbers = std::vector<double>;

// Of a number that the type holds exactly.
std::vector<std::byte> encode(const Numbers& numbers, ncclDataType_t type);

// On the current GPU. It is never freed, since a free waits for the kernels of other threads' ranks.
class Array {
 public:
  explicit Array(const Numbers& numbers, ncclDataType_t type = ncclFloat);

  void* at(std::size_t index = 0) const;
  void expect_numbers(const Numbers& expected, std::string_view what, std::size_t first = 0) const;

 private:
  void* data_ = nullptr;
  ncclDataType_t type_;
};

// The executable of what `queue` puts on a stream.
cudaGraphExec_t capture(cudaStream_t stream, const std::function<void()>& queue);

struct Scenario {
  std::string_view name;
  void (*run)(Rank& self);
};

std::span<const Scenario> communicator_scenarios();
std::span<const Scenario> data_scenarios();
std::span<const Scenario> failure_scenarios();

}  // namespace weft::test
