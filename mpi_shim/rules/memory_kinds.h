#pragma once

// Which kinds of memory MPI's calls take: the standard's info keys (MPI-5.0, "Memory Allocation Info"), and
// the queries of MPICH and Open MPI. All work before MPI_Init too.

#include <optional>
#include <string>

#include "mpi_shim/rules/info.h"

namespace weft::mpi {

// The value of mpi_memory_alloc_kinds. It initialises CUDA, so info objects hold kDeferredKinds instead.
std::string supported_kinds();

// Sets `asserted` to the hints' mpi_assert_memory_alloc_kinds, if they have one that names only supported
// kinds.
void take_asserted_kinds(InfoHandle hints, std::optional<std::string>& asserted);
// Adds both keys to the hints that an object reports.
void add_memory_kinds(Info& used, const std::optional<std::string>& asserted = std::nullopt);

Integer query_cuda_support() noexcept;
Integer query_other_gpu_support() noexcept;
void gpu_query_support(Integer gpu_type, Integer& is_supported);

}  // namespace weft::mpi
