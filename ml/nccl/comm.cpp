#include "ml/nccl/comm.h"

#include <unistd.h>

#include <numeric>

#include "host/settings/settings.h"
#include "ml/nccl/meeting.h"

namespace weft::ml::nccl {
namespace {

struct Handles {
  std::mutex mutex;
  std::map<Handle, std::shared_ptr<Comm>> comms;
};

// It is never destroyed, so that exit handlers may call.
Handles& the_handles() {
  static auto* const handles = new Handles;
  return *handles;
}

Result<Timeout> read_timeout() {
  std::vector<std::string> warnings;
  Result<Settings> settings = read_settings(environ, warnings);
  WEFT_TRY(settings.status());
  return Timeout(std::chrono::seconds(settings->nccl_timeout_s));
}

}  // namespace

// ---- Handles

std::shared_ptr<Comm> Comm::make(int gpu, bool is_blocking) {
  auto comm = std::make_shared<Comm>(gpu, is_blocking);
  const std::lock_guard<std::mutex> held(the_handles().mutex);
  return the_handles().comms[comm->handle()] = comm;
}

Result<std::shared_ptr<Comm>> Comm::find(Handle handle) {
  WEFT_TRY(check_not_null(handle, "comm"));
  const std::lock_guard<std::mutex> held(the_handles().mutex);
  const auto found = the_handles().comms.find(handle);
  if (found == the_handles().comms.end()) {
    return error(Code::kInvalidArgument, static_cast<void*>(handle),
                 " is no communicator, or one that has been destroyed");
  }
  return found->second;
}

void Comm::withdraw() {
  const std::lock_guard<std::mutex> held(the_handles().mutex);
  the_handles().comms.erase(handle());
}

Outcome entry(std::string_view function, Handle handle,
              FunctionRef<Status(const std::shared_ptr<Comm>&)> body) {
  return entry(function, [&] {
    Result<std::shared_ptr<Comm>> comm = Comm::find(handle);
    return comm.ok() ? body(*comm) : comm.status();
  });
}

// ---- Set-up and end

void Comm::take_place(int rank, int size) {
  rank_ = rank;
  size_ = size;
}

Status Comm::set_up(const UniqueId& id) {
  Status outcome = open(id);
  end_set_up(outcome);
  return outcome;
}

Status Comm::open(const UniqueId& id) {
  Result<Timeout> timeout = read_timeout();
  WEFT_TRY(timeout.status());
  Result<std::unique_ptr<Rendezvous>> rendezvous = meet_at(id, rank_, size_, *timeout, is_cancelled_);
  WEFT_TRY(rendezvous.status());
  Communicator::Options options{rank_, std::vector<int>(size_), *timeout, is_cancelled_};
  std::iota(options.names.begin(), options.names.end(), 0);
  Result<std::shared_ptr<Communicator>> opened = Communicator::open(**rendezvous, options);
  WEFT_TRY(opened.status());
  {
    const std::lock_guard<std::mutex> held(mutex_);
    communicator_ = *opened;
  }
  const Status on_gpu = (*opened)->use_gpu(gpu_);
  Status connected = on_gpu.ok() ? (*opened)->connect_gpus() : on_gpu;
  if (!connected.ok()) {
    (*opened)->abort();
  }
  return connected;
}

void Comm::end_set_up(const Status& outcome) {
  const std::lock_guard<std::mutex> held(mutex_);
  set_up_ = outcome;
}

bool Comm::is_being_set_up() const {
  const std::lock_guard<std::mutex> held(mutex_);
  return !set_up_;
}

Result<std::shared_ptr<Communicator>> Comm::communicator() const {
  const std::lock_guard<std::mutex> held(mutex_);
  if (!set_up_) {
    return error(Code::kMisuse,
                 "the communicator is still being set up; wait for ncclCommGetAsyncError to say so");
  }
  WEFT_TRY(*set_up_);
  return communicator_;
}

void Comm::abort() {
  std::unique_lock<std::mutex> held(mutex_);
  *is_cancelled_ = !set_up_;
  const std::shared_ptr<Communicator> communicator = communicator_;
  held.unlock();
  if (communicator != nullptr) {
    communicator->abort();
  }
}

// ---- Operators and registrations

Op Comm::add_operator(const PremultipliedSum& sum) {
  const std::lock_guard<std::mutex> held(mutex_);
  const auto op = static_cast<Op>(next_operator_++);
  operators_.emplace(op, sum);
  return op;
}

Result<Comm::PremultipliedSum> Comm::find_operator(Op op) const {
  const std::lock_guard<std::mutex> held(mutex_);
  const auto found = operators_.find(op);
  if (found == operators_.end()) {
    return error(Code::kInvalidArgument, static_cast<int>(op),
                 " is no operator that was made for this communicator");
  }
  return found->second;
}

Status Comm::remove_operator(Op op) {
  WEFT_TRY(find_operator(op).status());
  const std::lock_guard<std::mutex> held(mutex_);
  operators_.erase(op);
  return {};
}

void* Comm::add_registration(void* buffer) {
  auto registration = std::make_unique<void*>(buffer);
  void* const handle = registration.get();
  const std::lock_guard<std::mutex> held(mutex_);
  registrations_.emplace(handle, std::move(registration));
  return handle;
}

Result<void*> Comm::find_registration(void* handle) const {
  const std::lock_guard<std::mutex> held(mutex_);
  const auto found = registrations_.find(handle);
  if (found == registrations_.end()) {
    return error(Code::kMisuse, handle, " is no registration of this communicator");
  }
  return *found->second;
}

Status Comm::remove_registration(void* handle) {
  WEFT_TRY(find_registration(handle).status());
  const std::lock_guard<std::mutex> held(mutex_);
  registrations_.erase(handle);
  return {};
}

}  // namespace weft::ml::nccl
