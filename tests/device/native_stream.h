#pragma once

// What the scenarios of native collectives share.

#include "tests/api/exercise.h"
#include "tests/device/test_stream.h"
#include "weft/runtime.h"
#include "weft/stream.h"

namespace weft::test {

template <class T>
std::span<T> span_of(const TestBuffer& buffer, std::size_t count) {
  return {reinterpret_cast<T*>(buffer.data()), count};
}

inline void expect_thrown(const std::function<void()>& call, std::initializer_list<std::string_view> parts) {
  std::string message = "nothing was thrown";
  try {
    call();
  } catch (const Error& failure) {
    message = failure.what();
  }
  for (const std::string_view part : parts) {
    expect(message.find(part) != std::string::npos, "expected '", part, "' in: ", message);
  }
}

struct Queue {
  Runtime runtime;
  TestStream cuda;
  Stream stream{runtime.world(), cuda.get()};

  void finish() const {
    check(cudaStreamSynchronize(cuda.get()), "cudaStreamSynchronize");
    stream.check();
  }
};

// One rank's part in an exercise, with its array in the current device's memory.
class Practice {
 public:
  Practice(const Exercise& exercise, int rank, Memory memory = Memory::kDevice)
      : exercise_(exercise), rank_(rank), buffer_(data_of(exercise.before(rank)), memory) {}

  std::span<int> array() const { return span_of<int>(buffer_, exercise_.array_size()); }
  Collective call() const { return exercise_.call(rank_, array()); }
  void reset() const {
    buffer_.write(data_of(exercise_.before(rank_)));
    check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
  }
  void expect_untouched() const {
    expect_same(buffer_.read(), data_of(exercise_.before(rank_)), "the array");
  }
  void expect_done() const {
    expect_same(buffer_.read(), data_of(exercise_.after(rank_)),
                concat("rank ", rank_, ", ", exercise_.describe()));
  }

 private:
  Exercise exercise_;
  int rank_;
  Filled buffer_;
};

}  // namespace weft::test
