#pragma once

#include <cuda.h>

#include <string>

#include "coll/nccl/abi.h"
#include "host/base/status.h"

namespace weft::coll::nccl {

// The functions of a libnccl.so.2, which is never unloaded.
struct Library {
  // An empty `path` looks for one. The code is kUnsupported if that finds none.
  static Result<Library> open(const std::string& path);

  // A failure names the function and NCCL's own account of the cause. kInProgress is no failure.
  Status check(Outcome outcome, std::string_view function) const;

  std::string path;
  int version = 0;

  const char* (*get_error_string)(Outcome) = nullptr;
  const char* (*get_last_error)(Handle) = nullptr;
  Outcome (*get_unique_id)(UniqueId*) = nullptr;
  Outcome (*init_rank)(Handle*, int ranks, UniqueId, int rank, Config*) = nullptr;
  Outcome (*get_async_error)(Handle, Outcome*) = nullptr;
  Outcome (*abort)(Handle) = nullptr;
  Outcome (*destroy)(Handle) = nullptr;
  Outcome (*group_start)() = nullptr;
  Outcome (*group_end)() = nullptr;

  Outcome (*allreduce)(const void*, void*, std::size_t, Type, Op, Handle, CUstream) = nullptr;
  Outcome (*reduce)(const void*, void*, std::size_t, Type, Op, int root, Handle, CUstream) = nullptr;
  Outcome (*reduce_scatter)(const void*, void*, std::size_t, Type, Op, Handle, CUstream) = nullptr;
  Outcome (*broadcast)(const void*, void*, std::size_t, Type, int root, Handle, CUstream) = nullptr;
  Outcome (*allgather)(const void*, void*, std::size_t, Type, Handle, CUstream) = nullptr;
  Outcome (*send)(const void*, std::size_t, Type, int peer, Handle, CUstream) = nullptr;
  Outcome (*receive)(void*, std::size_t, Type, int peer, Handle, CUstream) = nullptr;
};

// Such as "2.27.3".
std::string describe_version(int version);

}  // namespace weft::coll::nccl
