#pragma once

#include <map>
#include <mutex>

#include "ml/group/communicator.h"
#include "ml/nccl/outcome.h"

namespace weft::ml::nccl {

// What an ncclComm_t stands for.
class Comm {
 public:
  struct PremultipliedSum {
    Type type;
    Factor factor;
  };

  // Its handle is valid until withdraw(). A call that is under way keeps the object.
  static std::shared_ptr<Comm> make(int gpu, bool is_blocking);
  static Result<std::shared_ptr<Comm>> find(Handle handle);
  Comm(int gpu, bool is_blocking) : gpu_(gpu), is_blocking_(is_blocking) {}

  Handle handle() { return reinterpret_cast<Handle>(this); }
  void withdraw();

  int gpu() const { return gpu_; }
  bool is_blocking() const { return is_blocking_; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  // Before the set-up.
  void take_place(int rank, int size);

  // Collective. Its outcome is also kept.
  Status set_up(const UniqueId& id);
  void end_set_up(const Status& outcome);
  bool is_being_set_up() const;
  // Fails if the set-up has not ended well.
  Result<std::shared_ptr<Communicator>> communicator() const;
  // Ends a set-up that is under way.
  void abort();

  Op add_operator(const PremultipliedSum& sum);
  Result<PremultipliedSum> find_operator(Op op) const;
  Status remove_operator(Op op);

  // Weft's kernels need no registration, so this only keeps the books.
  void* add_registration(void* buffer);
  Result<void*> find_registration(void* handle) const;
  Status remove_registration(void* handle);

 private:
  Status open(const UniqueId& id);

  int gpu_;
  bool is_blocking_;
  int rank_ = 0;
  int size_ = 0;
  std::shared_ptr<std::atomic<bool>> is_cancelled_ = std::make_shared<std::atomic<bool>>(false);

  mutable std::mutex mutex_;
  std::optional<Status> set_up_;
  std::shared_ptr<Communicator> communicator_;
  std::map<Op, PremultipliedSum> operators_;
  int next_operator_ = static_cast<int>(Op::kAverage) + 1;
  std::map<void*, std::unique_ptr<void*>> registrations_;  // by the address of the value
};

// An entry point's body that needs a valid handle.
Outcome entry(std::string_view function, Handle handle,
              FunctionRef<Status(const std::shared_ptr<Comm>&)> body);

}  // namespace weft::ml::nccl
