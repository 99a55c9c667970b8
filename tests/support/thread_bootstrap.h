#pragma once

#include <barrier>
#include <map>
#include <mutex>

#include "host/bootstrap/bootstrap.h"

namespace weft::test {

// The Bootstrap of a rank that is a thread. All ranks are on one machine.
class ThreadBootstrap final : public Bootstrap {
 public:
  // What the ranks of a job share.
  struct Store {
    Store(std::string name, int rank_count)
        : job_name(std::move(name)), size(rank_count), fence(rank_count) {}

    std::string job_name;
    int size;
    std::barrier<> fence;
    std::mutex mutex;
    std::map<std::pair<int, std::string>, std::string> values;
  };

  ThreadBootstrap(Store& store, int rank) : store_(store), rank_(rank) {}
  ThreadBootstrap(const ThreadBootstrap&) = delete;
  ThreadBootstrap& operator=(const ThreadBootstrap&) = delete;
  // A rank that has failed to start must not hold the others at the fence.
  ~ThreadBootstrap() override { store_.fence.arrive_and_drop(); }

  int rank() const override { return rank_; }
  int size() const override { return store_.size; }
  std::string job_name() const override { return store_.job_name; }
  std::optional<std::vector<int>> placement() override {
    return std::vector<int>(static_cast<std::size_t>(size()), 0);
  }

  Status publish(std::string_view key, std::string_view value) override {
    const std::lock_guard lock(store_.mutex);
    store_.values[{rank_, std::string(key)}] = value;
    return {};
  }

  Status fence() override {
    store_.fence.arrive_and_wait();
    return {};
  }

  Result<std::string> look_up(int rank, std::string_view key) override {
    const std::lock_guard lock(store_.mutex);
    const auto found = store_.values.find({rank, std::string(key)});
    if (found == store_.values.end()) {
      return error(Code::kSystem, "rank ", rank, " has not published ", key);
    }
    return found->second;
  }

  Status finalize() override { return {}; }
  void abort(int exit_code, std::string_view /*last_words*/) override { std::_Exit(exit_code); }

 private:
  Store& store_;
  int rank_;
};

}  // namespace weft::test
