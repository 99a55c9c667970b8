// Failures. The first thread that meets one tells the host; none traps.

#pragma once

#include "weft/device/groups.cuh"
#include "weft/device/handles.h"

namespace weft::device::detail {

using Call = abi::Report::Call;
using Cause = abi::Report::Cause;

// The fields are those of abi::Report.
struct Failure {
  Cause cause = Cause::kAborted;
  Call call = Call::kPut;
  int rank = -1;
  u32 window = 0;
  u64 index = 0;
  u64 count = 0;
  u64 limit = 0;
  Compare compare = Compare::kEqual;
  u64 expected = 0;
  u64 actual = 0;
  bool is_signed = false;
};

__device__ __forceinline__ bool has_failed(const Endpoint* endpoint) {
  return load_relaxed(&endpoint->failed) != 0;
}

// Were it inlined, the compiler would keep these two numbers in registers throughout a wait.
__device__ __noinline__ inline void sign_and_release(abi::Report* report) {
  report->block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  report->thread = Block{}.thread_rank();
  store_release(&report->ready, 1);
}

__device__ __forceinline__ void fail(Endpoint* endpoint, const Failure& failure) {
  if (has_failed(endpoint) || atomicCAS(known_global(&endpoint->failed), 0ULL, 1ULL) != 0) {
    return;
  }
  abi::Report& report = endpoint->board->report;
  report.cause = failure.cause;
  report.call = failure.call;
  report.rank = failure.rank;
  report.window = failure.window;
  report.index = failure.index;
  report.count = failure.count;
  report.limit = failure.limit;
  report.compare = failure.compare;
  report.is_signed = failure.is_signed;
  report.expected = failure.expected;
  report.actual = failure.actual;
  sign_and_release(&report);
}

// Reports a call's bad argument.
__device__ __noinline__ inline void refuse(Endpoint* endpoint, Cause cause, Call call, int rank, u32 window,
                                           u64 index, u64 count, u64 limit) {
  if (endpoint == nullptr) {
    return;  // the handle is of no team, so there is nobody to tell
  }
  Failure failure{cause, call, rank, window, index, count, limit};
  if (cause == Cause::kWrongVersion) {
    failure.actual = abi::kVersion;
  }
  fail(endpoint, failure);
}

// The first bad argument of a call. Checks are inlined, and this lets them share one call of refuse().
class Objection {
 public:
  __device__ __forceinline__ void raise(Cause cause, u64 index = 0, u64 count = 0, u64 limit = 0) {
    is_raised_ = true;
    cause_ = cause;
    index_ = index;
    count_ = count;
    limit_ = limit;
  }

  // Each of these gives false if it raises the objection. Until the first has passed, nothing else of the
  // handle may be read.
  __device__ __forceinline__ bool check_version(const abi::TeamHandle& team) {
    if (team.version != abi::kVersion) {
      raise(Cause::kWrongVersion);
    }
    return !is_raised_;
  }
  __device__ __forceinline__ bool check_rank(const abi::TeamHandle& team, int rank) {
    if (static_cast<u32>(rank) >= static_cast<u32>(team.size)) {
      raise(Cause::kNoSuchRank, 0, 0, team.size);
    }
    return !is_raised_;
  }
  __device__ __forceinline__ bool check_signals(const abi::TeamHandle& team, u32 first, u32 count) {
    if (static_cast<u64>(first) + count > team.signal_count) {
      raise(Cause::kNoSuchSignal, first, count, team.signal_count);
    }
    return !is_raised_;
  }
  __device__ __forceinline__ bool check_change(const abi::TeamHandle& team, const Signal::Change& change) {
    return change.kind == abi::Change::kNone || check_signals(team, change.index, 1);
  }

  // Gives false, as the call does.
  __device__ __forceinline__ bool report(const abi::TeamHandle& team, Call call, int rank = -1,
                                         u32 window = 0) const {
    refuse(team.endpoint, cause_, call, rank, window, index_, count_, limit_);
    return false;
  }

 private:
  bool is_raised_ = false;
  Cause cause_ = Cause::kWrongVersion;
  u64 index_ = 0;
  u64 count_ = 0;
  u64 limit_ = 0;
};

__device__ __forceinline__ bool check_team(const abi::TeamHandle& team, Call call) {
  Objection objection;
  return objection.check_version(team) || objection.report(team, call);
}

__device__ __forceinline__ bool check_rank(const abi::TeamHandle& team, Call call, int rank) {
  Objection objection;
  return (objection.check_version(team) && objection.check_rank(team, rank)) ||
         objection.report(team, call, rank);
}

}  // namespace weft::device::detail
