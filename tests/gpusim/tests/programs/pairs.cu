// Two processes on one device.

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <thread>

#include "tests/gpusim/tests/programs/support.cuh"

namespace weft::gpusim::programs {
namespace {

constexpr std::size_t kMiB = 1 << 20;
constexpr int kRounds = 20;

class Partner {
 public:
  Partner(int socket, int process) : socket_(socket), process_(process) {}

  template <class T>
  void send(const T& value) const {
    expect(::send(socket_, &value, sizeof value, 0) == sizeof value);
  }

  template <class T>
  T receive() const {
    T value;
    expect(recv(socket_, &value, sizeof value, 0) == sizeof value);
    return value;
  }

  void meet() const {
    send('.');
    receive<char>();
  }

  void share(int* words) const {
    cudaIpcMemHandle_t handle;
    check(cudaIpcGetMemHandle(&handle, words));
    send(handle);
    meet();
  }

  int* open() const {
    void* words = nullptr;
    check(cudaIpcOpenMemHandle(&words, receive<cudaIpcMemHandle_t>(), cudaIpcMemLazyEnablePeerAccess));
    meet();
    return static_cast<int*>(words);
  }

  void send_descriptor(int descriptor) const {
    transfer_descriptor(descriptor, [&](msghdr* message) { return sendmsg(socket_, message, 0); });
  }

  int receive_descriptor() const {
    return transfer_descriptor(-1, [&](msghdr* message) { return recvmsg(socket_, message, 0); });
  }

  // For the parent.
  void wait_for_exit() const {
    int status = -1;
    expect(waitpid(process_, &status, 0) == process_ && status == 0);
  }

 private:
  template <class Call>
  static int transfer_descriptor(int descriptor, Call call) {
    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    msghdr message{nullptr, 0, &data, 1, control, sizeof control};
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    *header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    expect(call(&message) == 1);
    std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    return descriptor;
  }

  int socket_;
  int process_;
};

// Returns in the parent only.
Partner start_child(void (*body)(const Partner&)) {
  int sockets[2];
  expect(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0);
  const int child = fork();
  close(sockets[child == 0 ? 0 : 1]);
  if (child == 0) {
    body(Partner(sockets[1], getppid()));
    std::exit(0);
  }
  return {sockets[0], child};
}

std::size_t free_mebibytes() {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  check(cudaMemGetInfo(&free_bytes, &total_bytes));
  expect(total_bytes == 8 * kMiB);
  return free_bytes / kMiB;
}

// On a card of 8 MiB.
void hoard_a_mapping() {
  const Partner child = start_child([](const Partner& parent) {
    int* mapped = parent.open();
    expect(free_mebibytes() == 3);
    parent.meet();
    parent.meet();
    check(cudaIpcCloseMemHandle(mapped));
    device_words(6 * kMiB / sizeof(int));
    parent.meet();
    parent.meet();
  });
  int* words = device_words(5 * kMiB / sizeof(int));
  child.share(words);
  child.meet();
  check(cudaFree(words));
  expect(cudaMalloc(&words, 5 * kMiB) == cudaErrorMemoryAllocation && free_mebibytes() == 3);
  child.meet();
  child.meet();
  expect(free_mebibytes() == 2);
  child.meet();
  child.wait_for_exit();
  check(cudaMalloc(&words, 8 * kMiB));
}

template <bool kByKernel>
void use_after_the_exporters_free() {
  const Partner child = start_child([](const Partner& parent) {
    int* mapped = parent.open();
    parent.meet();
    if (kByKernel) {
      add_to_word<<<1, 1>>>(mapped, 1);
    } else {
      check(cudaMemcpyAsync(pinned_word(), mapped, sizeof(int), cudaMemcpyDefault));
    }
    print(cudaDeviceSynchronize());
  });
  int* word = device_words();
  child.share(word);
  check(cudaFree(word));
  child.meet();
  child.wait_for_exit();
}

void wait_for_a_slow_peer() {
  const Partner child = start_child([](const Partner& parent) {
    int* flag = parent.open();
    std::this_thread::sleep_for(std::chrono::milliseconds(600));
    set_word<<<1, 1>>>(flag, 1);
    check(cudaDeviceSynchronize());
  });
  int* flag = device_words();
  child.share(flag);
  wait_for_word<<<1, 1>>>(flag);
  check(cudaDeviceSynchronize());
  child.wait_for_exit();
}

__global__ void count_in_turns(volatile int* count, int first) {
  for (int mine = first; mine < 2 * kRounds; mine += 2) {
    while (*count != mine) {
    }
    *count = mine + 1;
  }
}

void print_whether_preempted(int* count, int first) {
  count_in_turns<<<1, 1>>>(count, first);
  check(cudaDeviceSynchronize());
  std::puts(read_counters()->preemptions >= kRounds - 1 ? "a slice each round" : "side by side");
}

void spin_on_each_other() {
  const Partner child = start_child([](const Partner& parent) { print_whether_preempted(parent.open(), 1); });
  int* count = device_words();
  child.share(count);
  print_whether_preempted(count, 0);
  child.wait_for_exit();
}

void order_by_an_event() {
  const Partner child = start_child([](const Partner& parent) {
    int* word = parent.open();
    cudaEvent_t event = nullptr;
    check(cudaIpcOpenEventHandle(&event, parent.receive<cudaIpcEventHandle_t>()));
    check(cudaStreamWaitEvent(nullptr, event));
    expect(cudaEventQuery(event) == cudaErrorNotReady && cudaStreamQuery(nullptr) == cudaErrorNotReady);
    parent.meet();
    expect(read(word) == 6);
    check(cudaEventSynchronize(event));
  });
  load_kernels();
  int* word = device_words();
  volatile int* flag = pinned_word();
  child.share(word);
  const cudaEvent_t event = new_event(cudaEventInterprocess | cudaEventDisableTiming);
  wait_for_word<<<1, 1>>>(flag);
  set_word<<<1, 1>>>(word, 6);
  check(cudaEventRecord(event));
  cudaIpcEventHandle_t handle;
  check(cudaIpcGetEventHandle(&handle, event));
  child.send(handle);
  child.meet();
  *flag = 1;
  child.wait_for_exit();
}

int* map_and_release(CUmemGenericAllocationHandle handle) {
  const CUmemAccessDesc grant{{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr base = 0;
  check(cuMemAddressReserve(&base, 2 * kMiB, 0, 0, 0));
  check(cuMemMap(base, 2 * kMiB, 0, handle, 0));
  check(cuMemSetAccess(base, 2 * kMiB, &grant, 1));
  check(cuMemRelease(handle));
  return reinterpret_cast<int*>(base);
}

// On a card of 8 MiB.
void export_virtual_memory() {
  constexpr auto kType = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  const Partner child = start_child([](const Partner& parent) {
    check(cudaSetDevice(0));
    CUmemGenericAllocationHandle handle = 0;
    check(cuMemImportFromShareableHandle(
        &handle, reinterpret_cast<void*>(std::intptr_t{parent.receive_descriptor()}), kType));
    set_word<<<1, 1>>>(map_and_release(handle), 8);
    check(cudaDeviceSynchronize());
  });
  check(cudaSetDevice(0));
  const CUmemAllocationProp properties{
      CU_MEM_ALLOCATION_TYPE_PINNED, kType, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle handle = 0;
  int descriptor = -1;
  check(cuMemCreate(&handle, 2 * kMiB, &properties, 0));
  check(cuMemExportToShareableHandle(&descriptor, handle, kType, 0));
  int* word = map_and_release(handle);
  child.send_descriptor(descriptor);
  child.wait_for_exit();
  expect(read(word) == 8 && free_mebibytes() == 6);
  check(cuMemUnmap(address(word), 2 * kMiB));
  expect(free_mebibytes() == 8);
}

}  // namespace

Programs pair_programs() {
  return {
      {"hoarded-mapping", hoard_a_mapping},
      {"stale-mapping-copy", use_after_the_exporters_free<false>},
      {"stale-mapping-kernel", use_after_the_exporters_free<true>},
      {"slow-peer", wait_for_a_slow_peer},
      {"spin-on-each-other", spin_on_each_other},
      {"interprocess-event", order_by_an_event},
      {"exported-virtual-memory", export_virtual_memory},
  };
}

}  // namespace weft::gpusim::programs
