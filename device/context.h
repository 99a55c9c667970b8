#pragma once

#include <cstddef>
#include <memory>
#include <utility>

#include "device/driver.h"

namespace weft::device {

// Makes a context current in this thread until the end of the scope. It also lets the thread allocate and
// query while another thread captures a graph.
class CurrentContext {
 public:
  CurrentContext(const Driver& driver, CUcontext context);
  CurrentContext(const CurrentContext&) = delete;
  CurrentContext& operator=(const CurrentContext&) = delete;
  ~CurrentContext();

  const Status& status() const { return status_; }

 private:
  const Driver& driver_;
  Status status_;
  CUstreamCaptureMode capture_mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

template <class Handle>
class Owned;

// One life of one of the program's CUDA contexts. The program may end it at any time, with cudaDeviceReset
// for one, which frees all that Weft has in it; the same handle may then name a new context.
//
// The functions that make something need the context to be current. It outlives what they make.
class Context {
 public:
  static Result<std::unique_ptr<Context>> adopt(const Driver& driver, CUcontext handle);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  const Driver& driver() const { return driver_; }
  CUcontext handle() const { return handle_; }
  const CUuuid& gpu() const { return gpu_; }
  int ordinal() const { return ordinal_; }
  int multiprocessors() const { return multiprocessors_; }
  std::size_t memory_bytes() const { return memory_bytes_; }
  bool alive() const;

  CurrentContext enter() const { return {driver_, handle_}; }

  Status allocate(Owned<CUdeviceptr>& memory, std::size_t size_bytes) const;
  // Kernels of this context reach it at the same address.
  Status allocate_pinned(Owned<void*>& memory, std::size_t size_bytes) const;
  // Maps memory that another process has exported, enabling peer access if it is on another GPU.
  Status map(Owned<CUdeviceptr>& mapping, const CUipcMemHandle& exported) const;
  // The stream neither waits for the program's default stream nor holds it up.
  Status create(Owned<CUstream>& stream) const;
  Status create(Owned<CUevent>& event) const;
  Status load(Owned<CUmodule>& module, const void* image) const;

 private:
  Context(const Driver& driver, CUcontext handle) : driver_(driver), handle_(handle) {}

  const Driver& driver_;
  CUcontext handle_;
  CUuuid gpu_{};
  int ordinal_ = 0;
  int multiprocessors_ = 0;
  std::size_t memory_bytes_ = 0;
  // An allocation that dies with the context. Asking about it is safe when using `handle_` no longer is.
  void* canary_ = nullptr;
  unsigned long long canary_id_ = 0;
};

// Owns one CUDA object, unless its context has taken it along.
template <class Handle>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept
      : handle_(other.handle_), context_(std::exchange(other.context_, nullptr)), destroy_(other.destroy_) {}
  Owned& operator=(Owned&&) = delete;
  ~Owned() {
    if (context_ == nullptr || !context_->alive()) {
      return;
    }
    const CurrentContext current = context_->enter();
    (*destroy_)(handle_);
  }

  Handle get() const { return handle_; }
  // Leaves the object to the end of its context.
  void abandon() { context_ = nullptr; }

 private:
  friend class Context;

  // `created` is the outcome of the call that filled in `handle_`.
  Status take(Status created, const Context& context, const Driver::Function<CUresult(Handle)>& destroy) {
    context_ = created.ok() ? &context : nullptr;
    destroy_ = &destroy;
    return created;
  }

  Handle handle_{};
  const Context* context_ = nullptr;
  const Driver::Function<CUresult(Handle)>* destroy_ = nullptr;
};

}  // namespace weft::device
