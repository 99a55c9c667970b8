// Pointers, kinds of memory, copies, contexts and modules.

#include <future>
#include <numeric>

#include "tests/gpusim/conformance/claims.h"
#include "tests/gpusim/conformance/support.h"
#include "tests/gpusim/tests/kernels.h"

namespace weft::gpusim::test {
namespace {

template <class T>
T attribute_of(const void* pointer, CUpointer_attribute attribute) {
  T value{};
  void* values[] = {&value};
  check(cuPointerGetAttributes(1, &attribute, values, address(pointer)));
  return value;
}

unsigned memory_type_of(const void* pointer) {
  return attribute_of<unsigned>(pointer, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
}

CUcontext current_context() {
  CUcontext context = nullptr;
  check(cuCtxGetCurrent(&context));
  return context;
}

void expect_kernels_reach(void* memory) {
  check(launch(number_threads, {1, 4}, static_cast<int*>(memory)));
  expect(download(static_cast<int*>(memory), 4) == std::vector{0, 1, 2, 3});
}

void an_inner_pointer_names_its_allocation() {
  const DeviceArray<char> bytes(1024);
  const char* inner = bytes.data() + 1023;
  expect(memory_type_of(inner) == CU_MEMORYTYPE_DEVICE);
  expect(attribute_of<unsigned>(inner, CU_POINTER_ATTRIBUTE_IS_MANAGED) == 0);
  expect(attribute_of<int>(inner, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL) == 0);
  expect(attribute_of<CUcontext>(inner, CU_POINTER_ATTRIBUTE_CONTEXT) == current_context());
  expect(attribute_of<CUdeviceptr>(inner, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR) == address(bytes.data()));
  expect(attribute_of<std::size_t>(inner, CU_POINTER_ATTRIBUTE_RANGE_SIZE) == 1024);
}

void only_the_plural_query_accepts_plain_host_memory() {
  unsigned type = 0;
  expect(memory_type_of(&type) == 0);
  expect(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address(&type)) ==
         CUDA_ERROR_INVALID_VALUE);
}

void buffer_ids_are_never_reused() {
  const auto id_of_a_new_buffer = [] {
    const DeviceArray<char> bytes(4096);
    return attribute_of<unsigned long long>(bytes.data(), CU_POINTER_ATTRIBUTE_BUFFER_ID);
  };
  const unsigned long long first = id_of_a_new_buffer();
  expect(id_of_a_new_buffer() != first);
}

void kernels_reach_pinned_and_registered_memory() {
  void* pinned = nullptr;
  check(cuMemHostAlloc(&pinned, 16, CU_MEMHOSTALLOC_DEVICEMAP));
  expect(memory_type_of(pinned) == CU_MEMORYTYPE_HOST);
  check(launch(set_flag, {}, static_cast<unsigned*>(pinned), 7));
  check(cuCtxSynchronize());
  expect(*static_cast<unsigned*>(pinned) == 7);
  check(cuMemFreeHost(pinned));

  std::vector<unsigned> words(2);
  check(cuMemHostRegister(words.data(), 8, CU_MEMHOSTREGISTER_DEVICEMAP));
  expect(cuMemHostRegister(words.data(), 8, 0) == CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  CUdeviceptr mapped = 0;
  check(cuMemHostGetDevicePointer(&mapped, words.data(), 0));
  check(launch(set_flag, {}, reinterpret_cast<unsigned*>(mapped) + 1, 3));
  check(cuCtxSynchronize());
  check(cuMemHostUnregister(words.data()));
  expect(words[1] == 3);
}

void pool_memory_serves_in_stream_order() {
  void* memory = nullptr;
  check(cudaMallocAsync(&memory, 64, nullptr));
  expect_kernels_reach(memory);
  expect(memory_type_of(memory) == CU_MEMORYTYPE_DEVICE);
  check(cudaFreeAsync(memory, nullptr));
}

void one_buffer_can_span_mapped_pieces() {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  std::size_t piece = 0;
  check(cuMemGetAllocationGranularity(&piece, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  CUdeviceptr base = 0;
  check(cuMemAddressReserve(&base, 2 * piece, 0, 0, 0));
  for (const CUdeviceptr start : {base, base + piece}) {
    CUmemGenericAllocationHandle handle = 0;
    check(cuMemCreate(&handle, piece, &properties, 0));
    check(cuMemMap(start, piece, 0, handle, 0));
    check(cuMemRelease(handle));
  }
  const CUmemAccessDesc grant{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(cuMemSetAccess(base, 2 * piece, &grant, 1));
  expect_kernels_reach(reinterpret_cast<int*>(base + piece) - 2);
  check(cuMemUnmap(base, piece));
  check(cuMemUnmap(base + piece, piece));
  check(cuMemAddressFree(base, 2 * piece));
}

void fills_and_copies_touch_only_their_bytes() {
  const DeviceArray<unsigned> words(5);
  const CUdeviceptr base = address(words.data());
  check(cuMemsetD8(base + 1, 0xab, 2));
  check(cuMemsetD32(base + 4, 7, 2));
  check(cuMemcpyDtoD(base + 17, base, 3));
  expect(words.read() == std::vector{0xabab00U, 7U, 7U, 0U, 0xabab0000U});
}

void a_copy_in_two_dimensions_keeps_both_pitches() {
  std::vector<char> rows(12);
  std::iota(rows.begin(), rows.end(), 1);
  const DeviceArray<char> target(9);
  check(cudaMemcpy2D(target.data(), 3, rows.data(), 4, 2, 3, cudaMemcpyHostToDevice));
  expect(target.read() == std::vector<char>{1, 2, 0, 5, 6, 0, 9, 10, 0});
}

void each_thread_has_its_own_context_stack() {
  CUcontext context = current_context();
  std::async(std::launch::async, [&] {
    CUdeviceptr pointer = 0;
    expect(cuMemAlloc(&pointer, 1) == CUDA_ERROR_INVALID_CONTEXT);
    check(cuCtxPushCurrent(context));
    expect(current_context() == context);
    check(cuCtxPopCurrent(nullptr));
    expect(current_context() == nullptr);
  }).get();
  expect(current_context() == context);
}

void a_module_loads_from_ptx_text() {
  constexpr const char* kText = R"(
    .version 8.0
    .target sm_80
    .address_size 64
    .visible .entry store(.param .u64 .ptr .align 1 target) {
      .reg .b64 %rd<2>;
      ld.param.u64 %rd1, [target];
      st.global.u32 [%rd1+-4], 0x2a;  /* the word before */
    })";
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(cuModuleLoadData(&module, kText));
  expect(cuModuleGetFunction(&function, module, "load") == CUDA_ERROR_NOT_FOUND);
  check(cuModuleGetFunction(&function, module, "store"));
  check(cuFuncLoad(function));
  const DeviceArray<unsigned> word(1);
  unsigned* after = word.data() + 1;
  void* arguments[] = {static_cast<void*>(&after)};
  check(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr));
  expect(word.read()[0] == 42);
  check(cuModuleUnload(module));
}

}  // namespace

std::vector<Claim> memory_claims() {
  return {
      {"AnInnerPointerNamesItsAllocation", an_inner_pointer_names_its_allocation},
      {"OnlyThePluralQueryAcceptsPlainHostMemory", only_the_plural_query_accepts_plain_host_memory},
      {"BufferIdsAreNeverReused", buffer_ids_are_never_reused},
      {"KernelsReachPinnedAndRegisteredMemory", kernels_reach_pinned_and_registered_memory},
      {"PoolMemoryServesInStreamOrder", pool_memory_serves_in_stream_order},
      {"OneBufferCanSpanMappedPieces", one_buffer_can_span_mapped_pieces},
      {"FillsAndCopiesTouchOnlyTheirBytes", fills_and_copies_touch_only_their_bytes},
      {"ACopyInTwoDimensionsKeepsBothPitches", a_copy_in_two_dimensions_keeps_both_pitches},
      {"EachThreadHasItsOwnContextStack", each_thread_has_its_own_context_stack},
      {"AModuleLoadsFromPtxText", a_module_loads_from_ptx_text},
  };
}

}  // namespace weft::gpusim::test
