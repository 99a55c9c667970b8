#pragma once

#include <cuda.h>

// UCX learns of allocations by patching the first instructions of these functions, and silently gives up on
// those that a compiler writes. So their definitions get other symbols, and generate_exports.py, which reads
// this list, exports each name as a few instructions that UCX can move, and a jump.

// NOLINTBEGIN(readability-redundant-declaration)
extern "C" {
decltype(cuLibraryGetGlobal) cuLibraryGetGlobal asm("body_of_cuLibraryGetGlobal");
decltype(cuMemAlloc_v2) cuMemAlloc_v2 asm("body_of_cuMemAlloc_v2");
decltype(cuMemAllocAsync) cuMemAllocAsync asm("body_of_cuMemAllocAsync");
decltype(cuMemAllocFromPoolAsync) cuMemAllocFromPoolAsync asm("body_of_cuMemAllocFromPoolAsync");
decltype(cuMemAllocManaged) cuMemAllocManaged asm("body_of_cuMemAllocManaged");
decltype(cuMemAllocPitch_v2) cuMemAllocPitch_v2 asm("body_of_cuMemAllocPitch_v2");
decltype(cuMemFree_v2) cuMemFree_v2 asm("body_of_cuMemFree_v2");
decltype(cuMemFreeAsync) cuMemFreeAsync asm("body_of_cuMemFreeAsync");
decltype(cuMemFreeHost) cuMemFreeHost asm("body_of_cuMemFreeHost");
decltype(cuMemMap) cuMemMap asm("body_of_cuMemMap");
decltype(cuMemUnmap) cuMemUnmap asm("body_of_cuMemUnmap");
decltype(cuModuleGetGlobal_v2) cuModuleGetGlobal_v2 asm("body_of_cuModuleGetGlobal_v2");
}
// NOLINTEND(readability-redundant-declaration)
