// Memory, contexts and modules, on two devices.

#include <string>

#include "tests/gpusim/tests/kernels.h"
#include "tests/gpusim/tests/support.h"

namespace weft::gpusim::test {
namespace {

struct PointerFacts {
  unsigned type = 99;
  unsigned is_managed = 99;
  CUcontext context = nullptr;
  unsigned long long id = 99;
  CUdeviceptr base = 99;
  std::size_t size_bytes = 99;
};

PointerFacts facts_of(CUdeviceptr pointer) {
  PointerFacts facts;
  CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                 CU_POINTER_ATTRIBUTE_CONTEXT,          CU_POINTER_ATTRIBUTE_BUFFER_ID,
                                 CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  void* values[] = {&facts.type, &facts.is_managed, &facts.context,
                    &facts.id,   &facts.base,       &facts.size_bytes};
  check(cuPointerGetAttributes(std::size(names), names, values, pointer));
  return facts;
}

class Driver : public testing::Test {
 protected:
  void SetUp() override { check(cudaSetDevice(0)); }
  void TearDown() override {
    check(cudaSetDevice(0));
    cudaGetLastError();
  }
};

TEST_F(Driver, AFreedAddressComesBackWithANewId) {
  CUdeviceptr first = 0;
  CUdeviceptr second = 0;
  check(cuMemAlloc(&first, 4096));
  const unsigned long long id = facts_of(first).id;
  check(cuMemFree(first));
  EXPECT_EQ(cuMemFree(first), CUDA_ERROR_INVALID_VALUE);
  check(cuMemAlloc(&second, 4096));
  EXPECT_EQ(second, first);
  EXPECT_NE(facts_of(second).id, id);
  check(cuMemFree(second));
}

TEST_F(Driver, FreshMemoryIsNotZeroUntilItIsSet) {
  CUdeviceptr words = 0;
  check(cuMemAlloc(&words, 12));
  check(cuMemsetD32(words + 4, 7, 1));
  EXPECT_EQ(download(reinterpret_cast<unsigned*>(words), 3), (std::vector{0xcdcdcdcdU, 7U, 0xcdcdcdcdU}));
  check(cuMemFree(words));
}

TEST_F(Driver, ManagedMemoryServesTheCpuAndKernelsButIsNotExported) {
  void* memory = nullptr;
  check(cudaMallocManaged(&memory, sizeof(unsigned), cudaMemAttachGlobal));
  check(launch(set_flag, {}, static_cast<unsigned*>(memory), 9));
  check(cudaDeviceSynchronize());
  EXPECT_EQ(*static_cast<unsigned*>(memory), 9U);
  EXPECT_EQ(facts_of(address(memory)).type, CU_MEMORYTYPE_DEVICE);
  EXPECT_EQ(facts_of(address(memory)).is_managed, 1U);
  CUipcMemHandle handle;
  EXPECT_EQ(cuIpcGetMemHandle(&handle, address(memory)), CUDA_ERROR_INVALID_VALUE);
  check(cudaFree(memory));
}

TEST_F(Driver, PoolMemoryHasNoContextAndIsNotExported) {
  CUdeviceptr memory = 0;
  check(cuMemAllocAsync(&memory, 64, nullptr));
  EXPECT_EQ(facts_of(memory).context, nullptr);
  CUipcMemHandle handle;
  EXPECT_EQ(cuIpcGetMemHandle(&handle, memory), CUDA_ERROR_INVALID_VALUE);
  check(cuMemFreeAsync(memory, nullptr));
  check(cuCtxSynchronize());
  EXPECT_EQ(facts_of(memory).type, 0U);
}

TEST_F(Driver, OneBufferCanSpanMappedPiecesOnceAccessIsGranted) {
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  std::size_t piece = 0;
  check(cuMemGetAllocationGranularity(&piece, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  CUdeviceptr base = 0;
  check(cuMemAddressReserve(&base, 3 * piece, 0, 0, 0));
  for (const CUdeviceptr start : {base, base + piece}) {
    CUmemGenericAllocationHandle handle = 0;
    check(cuMemCreate(&handle, piece, &properties, 0));
    check(cuMemMap(start, piece, 0, handle, 0));
    EXPECT_EQ(cuMemMap(start, piece, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
    check(cuMemRelease(handle));
  }
  EXPECT_EQ(cuMemsetD8(base, 0, 1), CUDA_ERROR_INVALID_VALUE);
  const CUmemAccessDesc grant{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  check(cuMemSetAccess(base, 2 * piece, &grant, 1));

  int* across = reinterpret_cast<int*>(base + piece) - 2;
  check(launch(number_threads, {1, 4}, across));
  EXPECT_EQ(download(across, 4), (std::vector{0, 1, 2, 3}));
  EXPECT_EQ(cuMemsetD8(base + piece, 0, piece + 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(facts_of(base + piece).context, nullptr);
  EXPECT_EQ(facts_of(base + piece).base, base);
  const unsigned enable = 1;
  EXPECT_EQ(cuPointerSetAttribute(&enable, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, base), CUDA_ERROR_NOT_SUPPORTED);

  EXPECT_EQ(cuMemAddressFree(base, 3 * piece), CUDA_ERROR_INVALID_VALUE);
  check(cuMemUnmap(base, 2 * piece));
  check(cuMemAddressFree(base, 3 * piece));
}

TEST_F(Driver, BadSizesAndPointersAreRefused) {
  const DeviceArray<char> bytes(8);
  char host[16] = {};
  EXPECT_EQ(cuMemcpyHtoD(address(bytes.data()), host, 9), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpyHtoD(address(host), host + 8, 8), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemcpy(address(host), address(bytes.data() + 8), 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemsetD8(address(bytes.data() + 4), 0, 5), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemFree(address(bytes.data() + 1)), CUDA_ERROR_INVALID_VALUE);
  CUdeviceptr pointer = 0;
  EXPECT_EQ(cuMemAlloc(&pointer, 0), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuMemAlloc(&pointer, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(cudaSetDevice(2), cudaErrorInvalidDevice);
}

TEST_F(Driver, TheExporterCannotOpenItsOwnHandle) {
  const DeviceArray<char> bytes(8);
  CUipcMemHandle handle;
  check(cuIpcGetMemHandle(&handle, address(bytes.data())));
  CUdeviceptr mapped = 0;
  EXPECT_EQ(cuIpcOpenMemHandle(&mapped, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS),
            CUDA_ERROR_INVALID_CONTEXT);
}

TEST_F(Driver, AFaultLastsUntilAResetWhichFreesEverything) {
  check(cudaSetDevice(1));
  CUdeviceptr memory = 0;
  check(cuMemAlloc(&memory, 4));
  check(launch(set_flag, {}, nullptr, 1));
  EXPECT_EQ(cudaDeviceSynchronize(), cudaErrorIllegalAddress);
  EXPECT_EQ(cuMemsetD8(memory, 0, 4), CUDA_ERROR_ILLEGAL_ADDRESS);

  check(cudaDeviceReset());
  unsigned flags = 0;
  int is_active = 1;
  check(cuDevicePrimaryCtxGetState(1, &flags, &is_active));
  EXPECT_EQ(is_active, 0);
  EXPECT_EQ(facts_of(memory).type, 0U);
  const DeviceArray<unsigned> word(1);
  check(launch(set_flag, {}, word.data(), 6));
  EXPECT_EQ(word.read()[0], 6U);
}

TEST_F(Driver, AContextHasAFlagThatCannotBeSet) {
  const DeviceArray<unsigned> word(1);
  unsigned flags = 0;
  check(cuCtxGetFlags(&flags));
  EXPECT_EQ(cuCtxSetFlags(flags), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuCtxSetFlags(flags & ~CU_CTX_MAP_HOST), CUDA_SUCCESS);
}

TEST_F(Driver, AKernelReachesAPeerOnceAccessIsEnabled) {
  const DeviceArray<unsigned> word(1);
  check(cudaSetDevice(1));
  check(cudaDeviceEnablePeerAccess(0, 0));
  EXPECT_EQ(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled);
  check(launch(set_flag, {}, word.data(), 4));
  EXPECT_EQ(word.read()[0], 4U);
  check(cudaDeviceDisablePeerAccess(0));
}

TEST_F(Driver, TextThatIsNoPtxIsRefused) {
  CUmodule module = nullptr;
  for (const char* text :
       {"", "hello", ".version 8.0\n.entry cut(.param .u32", ".version 8.0\n.entry open() { {"}) {
    EXPECT_EQ(cuModuleLoadData(&module, text), CUDA_ERROR_INVALID_PTX) << text;
  }
}

TEST_F(Driver, ErrorsHaveNamesAndWords) {
  const char* text = nullptr;
  check(cuGetErrorName(CUDA_ERROR_OUT_OF_MEMORY, &text));
  EXPECT_STREQ(text, "CUDA_ERROR_OUT_OF_MEMORY");
  check(cuGetErrorString(CUDA_ERROR_OUT_OF_MEMORY, &text));
  EXPECT_STREQ(text, "out of memory");
  EXPECT_STREQ(cudaGetErrorString(cudaErrorIllegalAddress), "illegal address");
}

}  // namespace
}  // namespace weft::gpusim::test
