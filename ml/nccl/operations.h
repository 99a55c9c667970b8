// Checks the arguments of a call that goes on a stream.

#pragma once

#include "ml/nccl/group.h"

namespace weft::ml::nccl {

// The front of ncclCollConfig_t. The rest tunes NCCL's own kernels.
struct CollectiveConfig {
  std::size_t size_bytes;
  unsigned magic;
  unsigned version;
  std::array<std::byte, 48> tuning;
  void* launch_event;  // from 2.32
};

struct CollectiveArguments {
  Call::Kind kind;
  const void* input;
  void* output;
  std::size_t count;  // of one rank's block
  Type type;
  Handle comm;
  void* stream;
  const CollectiveConfig* config = nullptr;
  Op op = Op::kSum;
  int root = 0;
};

Result<Operation> check_collective(const CollectiveArguments& given);
Result<Operation> check_transfer(bool is_send, const void* data, std::size_t count, Type type, int peer,
                                 Handle comm, void* stream);
Result<std::size_t> element_bytes_of(Type type);

}  // namespace weft::ml::nccl
