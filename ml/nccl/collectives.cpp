// The entry points that go on a stream, and the operators for them.

#include <cstring>

#include "ml/nccl/operations.h"

namespace weft::ml::nccl {
namespace {

using enum Call::Kind;

constexpr int kFactorOnGpu = 0;
constexpr int kFactorOnHost = 1;

Outcome collective(std::string_view function, const CollectiveArguments& given) {
  return entry(function, [&] { return submit(check_collective(given)); });
}

}  // namespace

extern "C" {

Outcome ncclAllReduce(const void* input, void* output, std::size_t count, Type type, Op op, Handle comm,
                      void* stream) {
  return collective(__func__, {kAllreduce, input, output, count, type, comm, stream, nullptr, op});
}

Outcome ncclAllReduceConfig(const void* input, void* output, std::size_t count, Type type, Op op, Handle comm,
                            void* stream, const CollectiveConfig* config) {
  return collective(__func__, {kAllreduce, input, output, count, type, comm, stream, config, op});
}

Outcome ncclBroadcast(const void* input, void* output, std::size_t count, Type type, int root, Handle comm,
                      void* stream) {
  return collective(__func__, {kBroadcast, input, output, count, type, comm, stream, nullptr, {}, root});
}

Outcome ncclBroadcastConfig(const void* input, void* output, std::size_t count, Type type, int root,
                            Handle comm, void* stream, const CollectiveConfig* config) {
  return collective(__func__, {kBroadcast, input, output, count, type, comm, stream, config, {}, root});
}

Outcome ncclReduce(const void* input, void* output, std::size_t count, Type type, Op op, int root,
                   Handle comm, void* stream) {
  return collective(__func__, {kReduce, input, output, count, type, comm, stream, nullptr, op, root});
}

Outcome ncclReduceConfig(const void* input, void* output, std::size_t count, Type type, Op op, int root,
                         Handle comm, void* stream, const CollectiveConfig* config) {
  return collective(__func__, {kReduce, input, output, count, type, comm, stream, config, op, root});
}

Outcome ncclAllGather(const void* input, void* output, std::size_t count, Type type, Handle comm,
                      void* stream) {
  return collective(__func__, {kAllgather, input, output, count, type, comm, stream});
}

Outcome ncclAllGatherConfig(const void* input, void* output, std::size_t count, Type type, Handle comm,
                            void* stream, const CollectiveConfig* config) {
  return collective(__func__, {kAllgather, input, output, count, type, comm, stream, config});
}

Outcome ncclReduceScatter(const void* input, void* output, std::size_t count, Type type, Op op, Handle comm,
                          void* stream) {
  return collective(__func__, {kReduceScatter, input, output, count, type, comm, stream, nullptr, op});
}

Outcome ncclReduceScatterConfig(const void* input, void* output, std::size_t count, Type type, Op op,
                                Handle comm, void* stream, const CollectiveConfig* config) {
  return collective(__func__, {kReduceScatter, input, output, count, type, comm, stream, config, op});
}

Outcome ncclAlltoAll(const void* input, void* output, std::size_t count, Type type, Handle comm,
                     void* stream) {
  return collective(__func__, {kAlltoall, input, output, count, type, comm, stream});
}

Outcome ncclAlltoAllConfig(const void* input, void* output, std::size_t count, Type type, Handle comm,
                           void* stream, const CollectiveConfig* config) {
  return collective(__func__, {kAlltoall, input, output, count, type, comm, stream, config});
}

Outcome ncclGather(const void* input, void* output, std::size_t count, Type type, int root, Handle comm,
                   void* stream) {
  return collective(__func__, {kGather, input, output, count, type, comm, stream, nullptr, {}, root});
}

Outcome ncclGatherConfig(const void* input, void* output, std::size_t count, Type type, int root, Handle comm,
                         void* stream, const CollectiveConfig* config) {
  return collective(__func__, {kGather, input, output, count, type, comm, stream, config, {}, root});
}

Outcome ncclScatter(const void* input, void* output, std::size_t count, Type type, int root, Handle comm,
                    void* stream) {
  return collective(__func__, {kScatter, input, output, count, type, comm, stream, nullptr, {}, root});
}

Outcome ncclScatterConfig(const void* input, void* output, std::size_t count, Type type, int root,
                          Handle comm, void* stream, const CollectiveConfig* config) {
  return collective(__func__, {kScatter, input, output, count, type, comm, stream, config, {}, root});
}

Outcome ncclBcast(void* data, std::size_t count, Type type, int root, Handle comm, void* stream) {
  return collective(__func__, {kBroadcast, data, data, count, type, comm, stream, nullptr, {}, root});
}

Outcome ncclSend(const void* data, std::size_t count, Type type, int peer, Handle comm, void* stream) {
  return entry(__func__, [&] { return submit(check_transfer(true, data, count, type, peer, comm, stream)); });
}

Outcome ncclRecv(void* data, std::size_t count, Type type, int peer, Handle comm, void* stream) {
  return entry(__func__,
               [&] { return submit(check_transfer(false, data, count, type, peer, comm, stream)); });
}

Outcome ncclRedOpCreatePreMulSum(Op* op, void* scalar, Type type, int residence, Handle handle) {
  return entry(__func__, handle, [&](const std::shared_ptr<Comm>& comm) {
    WEFT_TRY(check_not_null(op, "op"));
    WEFT_TRY(check_not_null(scalar, "scalar"));
    Result<std::size_t> size_bytes = element_bytes_of(type);
    WEFT_TRY(size_bytes.status());
    Factor factor;
    if (residence == kFactorOnGpu) {
      factor.on_gpu = scalar;
    } else if (residence == kFactorOnHost) {
      std::memcpy(factor.value.data(), scalar, *size_bytes);
    } else {
      return error(Code::kInvalidArgument, residence, " is no residence of a scalar");
    }
    *op = comm->add_operator({type, factor});
    return Status();
  });
}

Outcome ncclRedOpDestroy(Op op, Handle handle) {
  return entry(__func__, handle,
               [&](const std::shared_ptr<Comm>& comm) { return comm->remove_operator(op); });
}

}  // extern "C"

}  // namespace weft::ml::nccl
