// Two processes, on the first and the last device, that use each other's memory. The parent prints what it
// saw.

#include <cuda.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "tests/gpusim/tests/kernels.h"
#include "tests/gpusim/tests/support.h"

namespace weft::gpusim::test {
namespace {

constexpr unsigned kThreads = 96;
constexpr unsigned kRounds = 20;

class Partner {
 public:
  explicit Partner(int socket) : socket_(socket) {}

  // Also a barrier.
  CUipcMemHandle swap(CUipcMemHandle handle = {}) const {
    if (send(socket_, &handle, sizeof handle, 0) != sizeof handle ||
        recv(socket_, &handle, sizeof handle, 0) != sizeof handle) {
      std::exit(1);
    }
    return handle;
  }

  CUipcMemHandle swap_handles(const void* memory) const {
    CUipcMemHandle handle{};
    check(cuIpcGetMemHandle(&handle, address(memory)));
    return swap(handle);
  }

 private:
  int socket_;
};

CUdeviceptr open_and_report(const char* occasion, CUipcMemHandle handle) {
  CUdeviceptr mapped = 0;
  const char* name = nullptr;
  cuGetErrorName(cuIpcOpenMemHandle(&mapped, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), &name);
  std::printf("%s: %s\n", occasion, name);
  return mapped;
}

void write_one_word(const Partner& partner) {
  const DeviceArray<unsigned> words(4);
  // The handle of an inner pointer still names the whole allocation.
  const CUdeviceptr mapped = open_and_report("open", partner.swap_handles(words.data() + 1));
  if (mapped != 0) {
    check(launch(set_flag, {}, reinterpret_cast<unsigned*>(mapped) + 3, 5));
    check(cudaDeviceSynchronize());
  }
  partner.swap();
  std::printf("received %u\n", words.read()[3]);
}

void exchange_packets(const Partner& partner, unsigned value) {
  const DeviceArray<unsigned> values(std::vector(kThreads, value));
  const DeviceArray<Packet> inbox(2 * kThreads);
  const CUdeviceptr mapped = open_and_report("open", partner.swap_handles(inbox.data()));
  check(launch(exchange, {1, kThreads}, values.data(), inbox.data(), reinterpret_cast<Packet*>(mapped),
               kRounds));
  const std::vector<unsigned> sums = values.read();
  EXPECT_EQ(sums, std::vector(kThreads, sums[0]));
  std::printf("sum %u\n", sums[0]);
}

void reuse_an_address(const Partner& partner) {
  CUipcMemHandle old_handle{};
  CUdeviceptr mapped = 0;
  {
    const DeviceArray<char> first(8);
    old_handle = partner.swap_handles(first.data());
    mapped = open_and_report("first", old_handle);
    EXPECT_EQ(open_and_report("again", old_handle), mapped);
    partner.swap();
  }
  const DeviceArray<char> second(8);
  const CUipcMemHandle new_handle = partner.swap_handles(second.data());
  check(cuIpcCloseMemHandle(mapped));
  open_and_report("new while old is open", new_handle);
  check(cuIpcCloseMemHandle(mapped));
  open_and_report("old after its free", old_handle);
  open_and_report("new", new_handle);
  partner.swap();
}

void run(std::string_view scenario, const Partner& partner, bool is_parent) {
  int devices = 0;
  check(cudaGetDeviceCount(&devices));
  check(cudaSetDevice(is_parent ? 0 : devices - 1));
  if (scenario == "word") {
    write_one_word(partner);
  } else if (scenario == "packets") {
    exchange_packets(partner, is_parent ? 1 : 2);
  } else {
    reuse_an_address(partner);
  }
}

}  // namespace
}  // namespace weft::gpusim::test

int main(int /*argc*/, char** argv) {
  int sockets[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) != 0) {
    return 1;
  }
  const bool is_parent = fork() != 0;
  close(sockets[is_parent ? 1 : 0]);
  if (!is_parent && std::freopen("/dev/null", "w", stdout) == nullptr) {
    return 1;
  }
  weft::gpusim::test::run(argv[1], weft::gpusim::test::Partner(sockets[is_parent ? 0 : 1]), is_parent);
  int child_status = 0;
  if (is_parent) {
    wait(&child_status);
  }
  return child_status != 0 || testing::UnitTest::GetInstance()->Failed() ? 1 : 0;
}
