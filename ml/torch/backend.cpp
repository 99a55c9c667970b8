#include "ml/torch/backend.h"

#include <torch/library.h>

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "ml/torch/errors.h"

namespace weft::ml::pytorch {
namespace {

class TorchStore final : public Store {
 public:
  explicit TorchStore(c10d::Store& store) : store_(store) {}

  Status set(const std::string& key, const std::string& value) override try {
    store_.set(key, value);
    return {};
  } catch (const c10::Error& failure) {
    return status_of(failure);
  }

  Result<std::optional<std::string>> find(const std::string& key) override try {
    return store_.check({key}) ? std::optional(store_.get_to_str(key)) : std::nullopt;
  } catch (const c10::Error& failure) {
    return status_of(failure);
  }

 private:
  static Status status_of(const c10::Error& failure) {
    return error(Code::kSystem, "PyTorch's store has failed: ", failure.what_without_backtrace());
  }

  c10d::Store& store_;
};

std::shared_ptr<Communicator> open_communicator(c10d::Store& store, int rank, const std::vector<int>& names,
                                                Timeout timeout) {
  TorchStore keys(store);
  Result<std::shared_ptr<Communicator>> opened =
      Communicator::open(*meet_in(keys, rank, names, timeout), {rank, names, timeout});
  check(opened.ok() ? Status() : opened.status().within("making a process group"));
  has_raised = false;
  return *opened;
}

// Python then takes the backend from the group. So this library needs neither Python's headers nor the
// pybind11 that PyTorch was built with.
void add_backend(const c10::intrusive_ptr<c10d::ProcessGroup>& group, const std::vector<std::int64_t>& names,
                 std::int64_t timeout_ms) {
  const auto backend =
      c10::make_intrusive<Backend>(*group->getStore(), group->getRank(),
                                   std::vector<int>(names.begin(), names.end()), Timeout(timeout_ms));
  group->setBackend(at::kCPU, c10d::ProcessGroup::BackendType::CUSTOM, backend);
}

}  // namespace

TORCH_LIBRARY(weft, library) {
  library.def("add_backend", add_backend);
}

Backend::Backend(c10d::Store& store, int rank, std::vector<int> names, Timeout timeout)
    : c10d::Backend(rank, static_cast<int>(names.size())),
      names_(std::move(names)),
      communicator_(open_communicator(store, rank, names_, timeout)),
      streams_(communicator_) {}

c10::intrusive_ptr<Backend::Options> Backend::getBackendOptions() {
  return c10::make_intrusive<Options>(getBackendName(), communicator_->timeout());
}

c10d::ErrorType Backend::getError() {
  const Status failure = communicator_->failure();
  if (failure.ok()) {
    return c10d::ErrorType::SUCCESS;
  }
  return failure.code() == Code::kAborted ? c10d::ErrorType::TIMEOUT : c10d::ErrorType::COMM_ERROR;
}

// A stream goes on after a failure, so this may be the last chance to tell of wrong data. A program that is
// already recovering must not be stopped halfway.
void Backend::shutdown() {
  const Status outcome = communicator_->close();
  check(streams_.have_been_used() && !has_raised ? outcome : Status());
}

void Backend::eagerConnectSingleDevice(at::Device device) {
  if (device.is_cuda()) {
    check(communicator_->use_gpu(device.index()));
    check(communicator_->connect_gpus());
    eager_device_ = device;
  }
}

c10::intrusive_ptr<c10d::Backend> Backend::split(const c10::intrusive_ptr<c10d::Store>& store,
                                                 const std::vector<int>& ranks,
                                                 const c10::intrusive_ptr<Options>& options) {
  const auto place = std::ranges::find(ranks, rank_);
  if (place == ranks.end()) {
    return nullptr;
  }
  if (c10::intrusive_ptr<c10d::Backend> known = last_split_.lock();
      known && last_split_store_.lock() == store) {
    return known;
  }
  std::vector<int> names;
  names.reserve(ranks.size());
  for (const int rank : ranks) {
    names.push_back(names_.at(rank));
  }
  c10::intrusive_ptr<c10d::Backend> made = c10::make_intrusive<Backend>(
      *store, static_cast<int>(place - ranks.begin()), std::move(names), options->timeout);
  if (eager_device_) {
    made->eagerConnectSingleDevice(*eager_device_);
  }
  last_split_store_ = store;
  last_split_ = made;
  return made;
}

}  // namespace weft::ml::pytorch
