#include <atomic>

#include "tests/gpusim/counters.h"
#include "tests/gpusim/tests/kernels.h"
#include "tests/gpusim/tests/support.h"

namespace weft::gpusim::test {
namespace {

// Has a kernel that holds up a stream until the test lets it copy 42 into `result`.
class Streams : public testing::Test {
 protected:
  struct Pinned {
    unsigned gate = 0;
    unsigned source = 42;
    unsigned result = 0;
    unsigned copy = 0;
  };

  void SetUp() override {
    void* memory = nullptr;
    check(cudaMallocHost(&memory, sizeof(Pinned)));
    pinned_ = new (memory) Pinned();
    check(cudaStreamCreate(&blocking_));
    check(cudaStreamCreateWithFlags(&non_blocking_, cudaStreamNonBlocking));
    check(cudaEventCreate(&event_));
    cudaFuncAttributes
        attributes;  // loads the kernel, which would otherwise wait for the one that waits for it
    check(cudaFuncGetAttributes(&attributes, reinterpret_cast<const void*>(set_flag)));
  }

  void TearDown() override {
    open_gate();
    check(cudaEventDestroy(event_));
    check(cudaStreamDestroy(blocking_));
    check(cudaStreamDestroy(non_blocking_));
    check(cudaFreeHost(pinned_));
  }

  void hold_up(cudaStream_t stream) {
    check(launch(copy_when_set, {.stream = stream}, &pinned_->gate, &pinned_->source, &pinned_->result));
  }

  void open_gate() { std::atomic_ref(pinned_->gate).store(1, std::memory_order_release); }

  void copy_result(cudaStream_t stream) {
    check(cudaMemcpyAsync(&pinned_->copy, &pinned_->result, sizeof(unsigned), cudaMemcpyDefault, stream));
  }

  void expect_copy_after_gate(cudaStream_t stream) {
    copy_result(stream);
    EXPECT_EQ(cudaStreamQuery(stream), cudaErrorNotReady);
    open_gate();
    check(cudaStreamSynchronize(stream));
    EXPECT_EQ(pinned_->copy, 42U);
  }

  Pinned* pinned_ = nullptr;
  cudaStream_t blocking_ = nullptr;
  cudaStream_t non_blocking_ = nullptr;
  cudaEvent_t event_ = nullptr;
};

TEST_F(Streams, TheLegacyStreamWaitsForBlockingStreams) {
  hold_up(blocking_);
  EXPECT_EQ(cudaStreamQuery(nullptr), cudaErrorNotReady);
  expect_copy_after_gate(nullptr);
}

TEST_F(Streams, ANonBlockingStreamOvertakesTheLegacyStream) {
  hold_up(nullptr);
  pinned_->copy = 1;
  copy_result(non_blocking_);
  check(cudaStreamSynchronize(non_blocking_));
  EXPECT_EQ(pinned_->copy, 0U);
}

TEST_F(Streams, ElapsedTimeIsKnownOnlyWhenBothEventsAreReached) {
  cudaEvent_t end = nullptr;
  check(cudaEventCreate(&end));
  check(cudaEventRecord(event_, blocking_));
  hold_up(blocking_);
  check(cudaEventRecord(end, blocking_));
  float milliseconds = 0;
  EXPECT_EQ(cudaEventElapsedTime(&milliseconds, event_, end), cudaErrorNotReady);
  open_gate();
  check(cudaEventSynchronize(end));
  check(cudaEventElapsedTime(&milliseconds, event_, end));
  EXPECT_GT(milliseconds, 0);
  check(cudaEventDestroy(end));
}

TEST_F(Streams, AKernelCanWaitForALaterKernelOfAnotherStream) {
  hold_up(blocking_);
  check(launch(set_flag, {.stream = non_blocking_}, &pinned_->gate, 1));
  check(cudaDeviceSynchronize());
  EXPECT_EQ(pinned_->result, 42U);
}

TEST_F(Streams, ADestroyedStreamFinishesItsWork) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  hold_up(stream);
  check(cudaStreamDestroy(stream));
  EXPECT_EQ(cuStreamQuery(stream), CUDA_ERROR_INVALID_HANDLE);
  open_gate();
  check(cudaDeviceSynchronize());
  EXPECT_EQ(pinned_->result, 42U);
}

TEST_F(Streams, APageableSourceMayBeReusedAtOnce) {
  const DeviceArray<unsigned> target(1);
  hold_up(blocking_);
  unsigned value = 7;
  check(cudaMemcpyAsync(target.data(), &value, sizeof value, cudaMemcpyDefault, blocking_));
  value = 8;
  open_gate();
  EXPECT_EQ(target.read()[0], value - 1);
}

TEST_F(Streams, ADeviceToDeviceCopyWaitsOnlyWithSyncMemops) {
  const DeviceArray<unsigned> words({5, 0});
  const auto waits_in_copy = [&] {
    const std::uint64_t before = read_counters()->stream_synchronizations;
    check(cudaMemcpy(words.data() + 1, words.data(), sizeof(unsigned), cudaMemcpyDefault));
    return read_counters()->stream_synchronizations - before;
  };
  hold_up(nullptr);
  EXPECT_EQ(waits_in_copy(), 0U);
  open_gate();
  const unsigned enable = 1;
  check(cuPointerSetAttribute(&enable, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address(words.data())));
  EXPECT_EQ(waits_in_copy(), 1U);
  EXPECT_EQ(words.read()[1], 5U);
}

TEST(Counters, FollowLaunchesSynchronizationsAndCopies) {
  const Counters before = *read_counters();
  {
    const DeviceArray<unsigned> words(10);
    check(cudaMemcpyAsync(words.data(), words.data() + 5, 12, cudaMemcpyDefault, nullptr));
    check(launch(set_flag, {}, words.data(), 1));
    download(words.data(), 2);
  }
  const Counters after = *read_counters();
  EXPECT_EQ(after.allocations - before.allocations, 1U);
  EXPECT_EQ(after.launches - before.launches, 1U);
  EXPECT_EQ(after.bytes_host_to_device - before.bytes_host_to_device, 40U);
  EXPECT_EQ(after.bytes_device_to_device - before.bytes_device_to_device, 12U);
  EXPECT_EQ(after.bytes_device_to_host - before.bytes_device_to_host, 8U);
  EXPECT_EQ(after.stream_synchronizations - before.stream_synchronizations, 2U);
  EXPECT_EQ(after.device_synchronizations - before.device_synchronizations, 1U);
}

}  // namespace
}  // namespace weft::gpusim::test
