// Active messages to host handlers. They always take the queue.

#pragma once

#include "weft/device/queue.cuh"

namespace weft {
class Medium;
}

namespace weft::device {
namespace detail {

__device__ __forceinline__ u32 whole_vectors(u32 size_bytes) {
  return (size_bytes + kVectorBytes - 1) / kVectorBytes;
}

struct MessageJob {
  __device__ __forceinline__ u32 payload_start() const {
    return whole_vectors(argument_bytes) * kVectorBytes;
  }
  __device__ __forceinline__ u32 cells() const { return cells_for(payload_start() + payload_bytes); }
  __device__ __forceinline__ Draft draft() const { return {head, offset, argument_bytes, payload_bytes}; }

  __device__ __forceinline__ Ends ends(const Round& round) const {
    return {round.payload() + payload_start(), local};
  }

  template <u32>
  __device__ __forceinline__ static void copy(u8* to, const u8* from, u32 size_bytes, u32 thread,
                                              u32 threads) {
    detail::copy<1>(to, from, size_bytes, thread, threads);
  }

  __device__ __forceinline__ void serve(const Round& round) {
#pragma unroll 1
    for (u32 vector = 0; round.writes && vector < whole_vectors(argument_bytes); ++vector) {
      reinterpret_cast<Vector*>(round.payload())[vector] = arguments[vector];
    }
    copy_together(round, *this, round.writes);
    if (round.writes) {
      fence_system();
    }
  }

  __device__ __forceinline__ void forget() {
    detail::forget(head);
    detail::forget(local);
  }

  u64 head;
  const Vector* arguments;
  u32 argument_bytes;
  const u8* local;  // the payload
  u32 payload_bytes;
  static constexpr u64 offset = 0;
};

__device__ __noinline__ inline bool send_message(Endpoint* endpoint, int rank, u32 handler,
                                                 const Vector* arguments, u32 argument_bytes,
                                                 const u8* payload, u64 payload_bytes) {
  MessageJob job{head_of(Call::kMessage, rank, handler) | operation(Kind::kMessage), arguments,
                 argument_bytes, payload, static_cast<u32>(payload_bytes)};
  const u32 limit_bytes = endpoint->request_cells * abi::kCellBytes - job.payload_start();
  if (payload_bytes > limit_bytes) {
    fail(endpoint, {Cause::kMessageTooLarge, Call::kMessage, rank, handler, 0, payload_bytes, limit_bytes});
    return false;
  }
  return issue(Lanes(endpoint), endpoint, job);
}

template <class Parameter>
inline constexpr u32 kPackedBytes = sizeof(Parameter);
template <>
inline constexpr u32 kPackedBytes<Medium> = 0;

// Arguments lie back to back, as the host's own messages have them.
template <u32 kArgumentBytes>
class Message {
 public:
  template <class Parameter, class Value>
  __device__ __forceinline__ void add(const Value& value) {
    if constexpr (kIsSame<Parameter, Medium>) {
      payload_ = reinterpret_cast<const u8*>(value.data());
      const u64 most_elements = ~0ULL / sizeof(*value.data());
      payload_bytes_ = least<u64>(value.size(), most_elements) * sizeof(*value.data());
    } else {
      const Parameter argument = value;
      memcpy(reinterpret_cast<u8*>(arguments_) + added_bytes_, &argument, sizeof(argument));
      added_bytes_ += sizeof(argument);
    }
  }

  __device__ __forceinline__ bool send(Endpoint* endpoint, int rank, u32 handler) const {
    fence_compiler();
    return send_message(endpoint, rank, handler, arguments_, kArgumentBytes, payload_, payload_bytes_);
  }

 private:
  Vector arguments_[kArgumentBytes / kVectorBytes + 1] = {};
  u32 added_bytes_ = 0;
  const u8* payload_ = nullptr;
  u64 payload_bytes_ = 0;
};

}  // namespace detail

template <class... Parameters>
template <class... Values>
__device__ __forceinline__ bool Handler<Parameters...>::send(Rank target, const Values&... values) const {
  static_assert(sizeof...(Values) == sizeof...(Parameters),
                "give one value for each parameter of the handler");
  if (!detail::check_rank(team_, detail::Call::kMessage, target.value)) {
    return false;
  }
  detail::Message<(detail::kPackedBytes<Parameters> + ... + 0)> message;
  (message.template add<Parameters>(values), ...);
  return message.send(team_.endpoint, target.value, number_);
}

}  // namespace weft::device
