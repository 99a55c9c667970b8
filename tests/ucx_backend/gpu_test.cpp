// GPU memory on bare transports, on the simulator. The program is not linked with CUDA, and UCX is loaded
// once in a process, so each test runs in a process of its own.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <numeric>

#include "host/engine/remote_access.h"
#include "host/memory/memory_space.h"
#include "runtime/rdma_signs.h"
#include "runtime/ucx_module.h"
#include "tests/support/placed.h"
#include "tests/ucx_backend/party.h"

namespace weft::test {
namespace {

using testing::HasSubstr;
using testing::MatchesRegex;
using Numbers = std::vector<int>;

constexpr std::size_t kCount = 100'001;
const Settings kCarrying{.ucx_rma = Settings::kRmaOn, .ucx_gpu = Settings::kUcxGpuOn};
const Settings kStaging{.ucx_rma = Settings::kRmaOn, .ucx_gpu = Settings::kUcxGpuOff};

// A transport asks a space for its name alone.
class NamedSpace final : public MemorySpace {
  std::string_view name() const override { return "CUDA"; }
  bool owns(const void* /*address*/) override { std::abort(); }
  void copy(const Spot& /*to*/, const Spot& /*from*/, std::size_t /*size_bytes*/,
            Completion& /*completion*/) override {
    std::abort();
  }
};

Numbers sequence(std::size_t count, int first) {
  Numbers numbers(count);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

struct Data {
  explicit Data(MemoryKind kind, const Numbers& values = Numbers(kCount)) : numbers(kind, values) {
    static NamedSpace gpu;
    buffer = {reinterpret_cast<std::byte*>(numbers.data()), values.size() * sizeof(int),
              kind == MemoryKind::kHost ? nullptr : &gpu};
  }

  Placed<int> numbers;
  Buffer buffer;
};

template <class... Arguments>
int call_driver(const char* name, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(RTLD_DEFAULT, name))(arguments...);
}

// As on a machine with InfiniBand. It slows the start.
void turn_caches_on() {
  setenv("UCX_MEM_EVENTS", "y", 1);
  setenv("UCX_RCACHE_ENABLE", "y", 1);
}

void make_context_current() {
  void* context = nullptr;
  ASSERT_EQ(call_driver("cuDevicePrimaryCtxRetain", &context, 0), 0);
  ASSERT_EQ(call_driver("cuCtxSetCurrent", context), 0);
}

void transfer(Pair& pair, const Data& source, const Data& destination) {
  ASSERT_TRUE(source.buffer.on_host() || pair.origin->carries(pair.target.slot(), source.buffer));
  ASSERT_TRUE(destination.buffer.on_host() || pair.target->carries(pair.origin.slot(), destination.buffer));
  Completion sent;
  Completion received;
  pair.target->accept(pair.origin.slot(), pair.offer(source.buffer, sent), destination.buffer, received);
  pair.finish(received);
  pair.finish(sent);
}

void expect_offer_to_arrive(Pair& pair, MemoryKind from, MemoryKind to, const Numbers& values) {
  const Data destination(to, Numbers(values.size()));
  transfer(pair, Data(from, values), destination);
  EXPECT_TRUE(destination.numbers.read() == values);
}

bool carries(Party& party, const Buffer& buffer) {
  party.connect(party);
  return party->carries(party.slot(), buffer);
}

// What is printed while the data is refused, for messages and for RMA.
std::string note_on_refusal(Party& party, const Data& data = Data(MemoryKind::kDevice)) {
  testing::internal::CaptureStderr();
  EXPECT_FALSE(carries(party, data.buffer));
  EXPECT_EQ(party->remote_access()->expose(data.buffer).status().code(), Code::kUnsupported);
  return testing::internal::GetCapturedStderr();
}

testing::Matcher<std::string> is_one_note_with(const char* cause) {
  return MatchesRegex(concat("[^\n]*staged between nodes[^\n]*", cause, "[^\n]*\n"));
}

constexpr const char* kRdmaDevice = "/dev/infiniband/uverbs0";
constexpr const char* kPeerMemory = "/sys/module/nvidia_peermem/version";
constexpr const char* kDriverVersion = "/proc/driver/nvidia/version";

// A folder that stands for the root of a machine with these files.
struct Machine {
  Machine(std::initializer_list<const char*> files) {
    EXPECT_NE(mkdtemp(root.data()), nullptr);
    for (const char* file : files) {
      write(file, "");
    }
  }
  ~Machine() { std::filesystem::remove_all(root); }

  void write(const char* file, const char* text) const {
    std::filesystem::create_directories(std::filesystem::path(root + file).parent_path());
    std::ofstream(root + file) << text << '\n';
  }

  std::string root = testing::TempDir() + "weft-machine-XXXXXX";
};

bool has_cuda_module() {
  return dlopen("libuct_cuda.so.0", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

TEST(UcxGpu, WithoutGpuDirectUcxHasNoCudaAndOnlyAMissingDriverIsWorthANote) {
  const Data device(MemoryKind::kDevice);
  const Machine without_card{kPeerMemory};
  Party silent(0, {}, without_card.root);
  EXPECT_EQ(note_on_refusal(silent), "");
  EXPECT_THAT(runtime::check_ucx_gpu_support({}, without_card.root).message(), HasSubstr("no RDMA device"));

  const Machine machine{kRdmaDevice};
  machine.write(kDriverVersion, "NVRM version: NVIDIA UNIX x86_64 Kernel Module  535.104.05");
  Party told(1, {}, machine.root);
  EXPECT_THAT(note_on_refusal(told), is_one_note_with("nvidia-peermem"));
  EXPECT_FALSE(has_cuda_module());

  machine.write(kDriverVersion, "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  570.86.15");
  EXPECT_TRUE(runtime::has_gpudirect_driver(machine.root));
}

TEST(UcxGpu, AHostProgramLeavesCudaAloneAndIsToldIfItChangesItsMind) {
  Party party(0, {}, Machine{kRdmaDevice, kPeerMemory}.root);
  party.connect(party);
  int gpus = 0;
  constexpr int kNotInitialized = 3;
  EXPECT_EQ(call_driver("cuDeviceGetCount", &gpus), kNotInitialized);
  EXPECT_THAT(note_on_refusal(party), is_one_note_with("WEFT_UCX_GPU=on"));
}

TEST(UcxGpu, WithGpuDirectMemoryFromBeforeTheStartIsCarriedButNotOverTcp) {
  turn_caches_on();
  const Data device(MemoryKind::kDevice);
  const Machine machine{kRdmaDevice, kPeerMemory};
  Party over_tcp(1, {}, machine.root);
  EXPECT_TRUE(has_cuda_module());
  testing::internal::CaptureStderr();
  EXPECT_FALSE(carries(over_tcp, device.buffer));
  EXPECT_THAT(testing::internal::GetCapturedStderr(), is_one_note_with("by TCP"));

  setenv("UCX_TLS", "posix,cuda_copy", 1);
  setenv("UCX_POSIX_ERROR_HANDLING", "y", 1);
  Party party(0, {}, machine.root);
  EXPECT_TRUE(carries(party, device.buffer));
  EXPECT_FALSE(carries(party, Data(MemoryKind::kManaged).buffer));
  Buffer too_long = device.buffer;
  too_long.size += 64 * kMiB;
  EXPECT_FALSE(carries(party, too_long));
  EXPECT_TRUE(runtime::check_ucx_gpu_support({}, machine.root).ok());
}

TEST(UcxGpu, AnAllocationThatUcxMissedIsRefused) {
  turn_caches_on();
  Party party(0, kCarrying);
  const Data seen(MemoryKind::kDevice);
  const Data missed(MemoryKind::kDevice);
  EXPECT_TRUE(carries(party, seen.buffer));
  // As if its hooks had been passed by.
  void* remove = dlsym(dlopen("libucs.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucs_memtype_cache_remove");
  ASSERT_NE(remove, nullptr);
  reinterpret_cast<void (*)(const void*, std::size_t)>(remove)(missed.buffer.data, missed.buffer.size);
  EXPECT_THAT(note_on_refusal(party, missed), is_one_note_with("missed an allocation"));
  EXPECT_TRUE(carries(party, seen.buffer));
}

TEST(UcxGpu, WithoutCudaTransportsStagingIsExplainedOnce) {
  setenv("UCX_TLS", "tcp", 1);
  Party party(0, kCarrying);
  EXPECT_THAT(note_on_refusal(party), is_one_note_with("no CUDA transports"));
  EXPECT_THAT(runtime::check_ucx_gpu_support(kCarrying).message(), HasSubstr("no CUDA transports"));
  Party silent(1, kStaging);
  EXPECT_EQ(note_on_refusal(silent), "");
}

TEST(UcxGpu, APeerThatStagesHoldsBackNoOther) {
  Pair pair(kCarrying);
  const Party staging(2, kStaging);
  pair.origin.connect(staging);
  const Data device(MemoryKind::kDevice);
  EXPECT_FALSE(pair.origin->carries(staging.slot(), device.buffer));
  EXPECT_TRUE(pair.origin->carries(pair.target.slot(), device.buffer));
}

TEST(UcxGpu, OffersPassBetweenHostAndDeviceAtReusedAddresses) {
  turn_caches_on();
  Pair pair(kCarrying);
  int round = 0;
  for (const std::size_t count : {std::size_t{1}, kCount, std::size_t{2000}}) {
    expect_offer_to_arrive(pair, MemoryKind::kDevice, MemoryKind::kDevice, sequence(count, ++round));
    expect_offer_to_arrive(pair, MemoryKind::kDevice, MemoryKind::kHost, sequence(count, ++round));
    expect_offer_to_arrive(pair, MemoryKind::kHost, MemoryKind::kDevice, sequence(count, ++round));
  }
}

TEST(UcxGpu, ATransferLeavesACaptureIntact) {
  constexpr unsigned kNonBlocking = 1;
  constexpr int kGlobalMode = 0;
  Pair pair(kCarrying);
  const Data source(MemoryKind::kDevice, sequence(kCount, 1));
  const Data destination(MemoryKind::kDevice);
  make_context_current();
  void* stream = nullptr;
  void* graph = nullptr;
  ASSERT_EQ(call_driver("cuStreamCreate", &stream, kNonBlocking), 0);
  ASSERT_EQ(call_driver("cuStreamBeginCapture_v2", stream, kGlobalMode), 0);
  transfer(pair, source, destination);
  EXPECT_EQ(call_driver("cuStreamEndCapture", stream, &graph), 0);
  EXPECT_TRUE(destination.numbers.read() == source.numbers.read());
}

TEST(UcxGpu, PutsAndGetsReachDeviceMemoryFromEitherKind) {
  Pair pair(kCarrying);
  const Data window(MemoryKind::kDevice);
  const auto address = reinterpret_cast<std::uintptr_t>(window.buffer.data);
  const auto exposure = std::move(*pair.target->remote_access()->expose(window.buffer));
  const auto remote = std::move(*pair.origin->remote_access()->reach(pair.target.slot(), exposure->key()));
  int round = 0;
  for (const MemoryKind kind : {MemoryKind::kDevice, MemoryKind::kHost}) {
    for (const std::size_t count : {std::size_t{1}, kCount}) {
      const Data source(kind, sequence(count, ++round));
      const Data copy(kind, Numbers(count));
      ASSERT_TRUE(kind == MemoryKind::kHost ||
                  (remote->carries(source.buffer) && remote->carries(copy.buffer)));
      Completion sent;
      Completion flushed;
      Completion received;
      ASSERT_TRUE(remote->try_put(address, source.buffer, sent));
      remote->flush(flushed);
      pair.finish(sent);
      pair.finish(flushed);
      EXPECT_EQ(window.numbers.at(count - 1), source.numbers.at(count - 1));
      ASSERT_TRUE(remote->try_get(copy.buffer, address, received));
      pair.finish(received);
      EXPECT_TRUE(copy.numbers.read() == source.numbers.read());
    }
  }

  Party staging(2, kStaging);
  staging.connect(pair.target);
  EXPECT_EQ(staging->remote_access()->reach(pair.target.slot(), exposure->key()).status().code(),
            Code::kUnsupported);
}

TEST(UcxGpu, AHostWindowIsNotPinnedForCuda) {
  Party party(0, kCarrying);
  make_context_current();
  const Data window(MemoryKind::kHost);
  const auto exposure = party->remote_access()->expose(window.buffer);
  ASSERT_TRUE(exposure.ok());
  EXPECT_EQ(call_driver("cuMemHostRegister_v2", window.buffer.data, window.buffer.size, 0U), 0);
}

}  // namespace
}  // namespace weft::test
