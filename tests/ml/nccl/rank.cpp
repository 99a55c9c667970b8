#include "tests/ml/nccl/rank.h"

#include <array>
#include <cmath>
#include <cstring>
#include <thread>

namespace weft::test {
namespace {

void pause_a_moment() {
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

struct Format {
  std::size_t size_bytes;
  int exponent_bits = 0;  // 0 for an integer
};

// By ncclDataType_t.
constexpr std::array<Format, 12> kFormats{
    {{1}, {1}, {4}, {4}, {8}, {8}, {2, 5}, {4, 8}, {8, 11}, {2, 8}, {1, 4}, {1, 5}}};

// For 0 and for positive normal numbers.
std::uint64_t bits_of(double number, const Format& format) {
  if (format.exponent_bits == 0 || number == 0) {
    return static_cast<std::uint64_t>(number);
  }
  const int mantissa_bits = 8 * static_cast<int>(format.size_bytes) - 1 - format.exponent_bits;
  const int exponent = std::ilogb(number);
  const int biased = exponent + (1 << (format.exponent_bits - 1)) - 1;
  return static_cast<std::uint64_t>(biased) << mantissa_bits |
         static_cast<std::uint64_t>(std::ldexp(std::ldexp(number, -exponent) - 1, mantissa_bits));
}

// On a stream of its own, so that it waits for no kernel.
void copy_now(void* to, const void* from, std::size_t size_bytes) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  check(size_bytes == 0 ? cudaSuccess : cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, stream),
        "cudaMemcpyAsync");
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
  check(cudaStreamDestroy(stream), "cudaStreamDestroy");
}

}  // namespace

Rank::Rank(Board& board, int its_rank, int its_size) : rank(its_rank), size(its_size), board_(board) {
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus), "cudaGetDeviceCount");
  gpu = rank % gpus;
  check(cudaSetDevice(gpu), "cudaSetDevice");
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
}

ncclUniqueId Rank::next_id() {
  const int slot = ids_++;
  if (rank == 0) {
    check(ncclGetUniqueId(&board_.ids[slot]));
    board_.has_id[slot] = true;
  }
  while (!board_.has_id[slot]) {
    pause_a_moment();
  }
  return board_.ids[slot];
}

ncclComm_t Rank::init() {
  ncclComm_t comm = nullptr;
  check(ncclCommInitRank(&comm, size, next_id(), rank));
  return comm;
}

void Rank::wait_for(int event) const {
  while (!board_.events[event]) {
    pause_a_moment();
  }
}

void check(ncclResult_t result, const char* call) {
  expect(result == ncclSuccess, call, ": ", ncclGetErrorString(result), ": ", ncclGetLastError(nullptr));
}

void expect_error(ncclResult_t result, ncclResult_t expected, std::initializer_list<std::string_view> parts) {
  const std::string_view message = ncclGetLastError(nullptr);
  expect(result == expected, "got '", ncclGetErrorString(result), "', not '", ncclGetErrorString(expected),
         "': ", message);
  for (const std::string_view part : parts) {
    expect(message.find(part) != std::string_view::npos, "expected '", part, "' in: ", message);
  }
}

ncclResult_t async_error_of(ncclComm_t comm) {
  ncclResult_t result = ncclSuccess;
  check(ncclCommGetAsyncError(comm, &result));
  return result;
}

ncclResult_t wait_for_change(ncclComm_t comm, ncclResult_t known) {
  while (async_error_of(comm) == known) {
    pause_a_moment();
  }
  return async_error_of(comm);
}

std::vector<std::byte> encode(const Numbers& numbers, ncclDataType_t type) {
  const Format& format = kFormats[type];
  std::vector<std::byte> bytes(numbers.size() * format.size_bytes);
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    const std::uint64_t bits = bits_of(numbers[index], format);
    std::memcpy(&bytes[index * format.size_bytes], &bits, format.size_bytes);
  }
  return bytes;
}

Array::Array(const Numbers& numbers, ncclDataType_t type) : type_(type) {
  const std::vector<std::byte> bytes = encode(numbers, type);
  check(ncclMemAlloc(&data_, bytes.size()));
  copy_now(data_, bytes.data(), bytes.size());
}

void* Array::at(std::size_t index) const {
  return static_cast<std::byte*>(data_) + index * kFormats[type_].size_bytes;
}

void Array::expect_numbers(const Numbers& expected, std::string_view what, std::size_t first) const {
  const std::vector<std::byte> wanted = encode(expected, type_);
  std::vector<std::byte> found(wanted.size());
  copy_now(found.data(), at(first), found.size());
  expect(found == wanted, what, " of ", expected.size(), " elements of type ", static_cast<int>(type_),
         " is wrong");
}

cudaGraphExec_t capture(cudaStream_t stream, const std::function<void()>& queue) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "cudaStreamBeginCapture");
  queue();
  check(cudaStreamEndCapture(stream, &graph), "cudaStreamEndCapture");
  check(cudaGraphInstantiate(&executable, graph, 0), "cudaGraphInstantiate");
  check(cudaGraphDestroy(graph), "cudaGraphDestroy");
  return executable;
}

}  // namespace weft::test
