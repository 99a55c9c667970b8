// Multicast objects over three devices. The kernels are text, as the other programs are built for sm_80.

#include <vector>

#include "tests/gpusim/tests/programs/support.cuh"

namespace weft::gpusim::programs {
namespace {

constexpr int kDevices = 3;
constexpr std::size_t kBytes = 2 << 20;
constexpr auto kDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

using Handle = CUmemGenericAllocationHandle;

Handle new_object(int added_devices = kDevices) {
  check(cudaSetDevice(0));
  const CUmulticastObjectProp properties{.numDevices = kDevices, .size = kBytes, .handleTypes = kDescriptor};
  Handle object = 0;
  check(cuMulticastCreate(&object, &properties));
  for (int device = 0; device < added_devices; ++device) {
    check(cuMulticastAddDevice(object, device));
  }
  return object;
}

Handle new_memory(int device, CUmemAllocationHandleType type = kDescriptor) {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .requestedHandleTypes = type,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
  Handle memory = 0;
  check(cuMemCreate(&memory, kBytes, &properties, 0));
  return memory;
}

CUdeviceptr map_for_all(Handle handle) {
  CUdeviceptr start = 0;
  check(cuMemAddressReserve(&start, kBytes, 0, 0, 0));
  check(cuMemMap(start, kBytes, 0, handle, 0));
  for (int device = 0; device < kDevices; ++device) {
    const CUmemAccessDesc grant{{CU_MEM_LOCATION_TYPE_DEVICE, device}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    check(cuMemSetAccess(start, kBytes, &grant, 1));
  }
  return start;
}

struct Team {
  Handle object = new_object();
  CUdeviceptr all = map_for_all(object);
  std::vector<CUdeviceptr> own;

  Team() {
    for (int device = 0; device < kDevices; ++device) {
      const Handle memory = new_memory(device);
      check(cuMulticastBindMem(object, 0, memory, 0, kBytes, 0));
      own.push_back(map_for_all(memory));
      check(cuMemRelease(memory));
    }
  }

  // One thread runs the instructions, which may use the addresses `all` and `own` and the float `value`.
  CUresult run(int device, const std::string& instructions) {
    const std::string text = R"(
      .version 8.1
      .target sm_90
      .address_size 64
      .visible .entry kernel(.param .u64 first, .param .u64 second) {
        .reg .b64 all, own;
        .reg .f32 value;
        ld.param.u64 all, [first];
        ld.param.u64 own, [second];
        mov.f32 value, 0f3f800000;
    )" + instructions + "ret; }";
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    void* parameters[] = {&all, &own[device]};
    check(cudaSetDevice(device));
    check(cuModuleLoadData(&module, text.c_str()));
    check(cuModuleGetFunction(&kernel, module, "kernel"));
    check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, parameters, nullptr));
    return cuCtxSynchronize();
  }

  void print_floats_at(std::size_t offset) const {
    for (const CUdeviceptr start : own) {
      float value = 0;
      check(cuMemcpyDtoH(&value, start + offset, sizeof value));
      std::printf("%g\n", value);
    }
  }
};

const std::string kSum = "multimem.ld_reduce.global.add.f32 value, [all];";
const std::string kStoreToAll = "multimem.st.global.f32 [all], value;";
const std::string kStoreToOwn = "st.global.f32 [own], value;";

// The 1 is lost unless it comes last.
void sum_on_each_device() {
  Team team;
  const float terms[kDevices] = {1e9F, 1, -1e9F};
  for (int device = 0; device < kDevices; ++device) {
    check(cuMemcpyHtoD(team.own[device], &terms[device], sizeof(float)));
  }
  for (int device = 0; device < kDevices; ++device) {
    check(team.run(device, kSum + "st.global.f32 [own+4], value;"));
  }
  team.print_floats_at(4);
  expect(read_counters()->kernel_reads.peer == kDevices * sizeof(float));
}

void store_to_all() {
  Team team;
  check(team.run(1, kStoreToAll));
  team.print_floats_at(0);
  expect(read_counters()->kernel_writes.peer == sizeof(float));
}

void ask_for_support() {
  int is_supported = 0;
  std::size_t granularity = 0;
  const CUmulticastObjectProp properties{.numDevices = kDevices};
  check(cudaSetDevice(0));
  check(cuDeviceGetAttribute(&is_supported, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, 0));
  std::printf("%d\n", is_supported);
  print(cuMulticastGetGranularity(&granularity, &properties, CU_MULTICAST_GRANULARITY_MINIMUM));
}

void break_the_rules() {
  const Handle object = new_object();
  const Handle memory = new_memory(0);
  const auto refused = [](CUresult result, int line = __builtin_LINE()) {
    expect(result == CUDA_ERROR_INVALID_VALUE, __FILE__, line);
  };
  refused(cuMulticastAddDevice(object, 0));
  refused(cuMulticastBindMem(object, 0, new_memory(0, CU_MEM_HANDLE_TYPE_NONE), 0, kBytes, 0));
  refused(cuMulticastBindMem(object, 0, memory, 0, kBytes / 2, 0));
  refused(cuMulticastBindMem(object, kBytes, memory, 0, kBytes, 0));
  refused(cuMulticastBindMem(object, 0, memory, kBytes, kBytes, 0));
  refused(cuMulticastBindMem(memory, 0, memory, 0, kBytes, 0));
  refused(cuMulticastUnbind(object, 0, 0, kBytes));
  check(cuMulticastBindMem(object, 0, memory, 0, kBytes, 0));
  refused(cuMulticastBindMem(object, 0, new_memory(0), 0, kBytes, 0));
  check(cuMulticastUnbind(object, 0, 0, kBytes));
  check(cuMulticastBindMem(object, 0, memory, 0, kBytes, 0));
}

void bind_too_early() {
  const Handle object = new_object(kDevices - 1);
  print(cuMulticastBindMem(object, 0, new_memory(0), 0, kBytes, 0));
}

void sum_after_unbinding() {
  Team team;
  check(cuMulticastUnbind(team.object, 2, 0, kBytes));
  print(team.run(0, kSum));
}

}  // namespace

Programs multicast_programs() {
  return {
      {"multicast-support", ask_for_support},
      {"multicast-sum", sum_on_each_device},
      {"multicast-store", store_to_all},
      {"multicast-rules", break_the_rules},
      {"multicast-too-early", bind_too_early},
      {"multicast-unbound", sum_after_unbinding},
      {"multicast-plain-store", [] { print(Team().run(0, "st.global.f32 [all], value;")); }},
      {"multicast-plain-address", [] { print(Team().run(0, "multimem.st.global.f32 [own], value;")); }},
      {"multicast-alias", [] { print(Team().run(0, kStoreToOwn + kSum)); }},
      {"multicast-fenced-alias", [] { print(Team().run(0, kStoreToOwn + "fence.proxy.alias;" + kSum)); }},
      {"multicast-early-fence", [] { print(Team().run(0, "fence.proxy.alias;" + kStoreToOwn + kSum)); }},
  };
}

}  // namespace weft::gpusim::programs
