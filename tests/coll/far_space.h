#pragma once

#include <deque>

#include "host/engine/task.h"
#include "host/memory/memory_space.h"

namespace weft::test {

// A memory space whose copies complete late, and whose bytes are inverted, so that code that reads them with
// the CPU gets wrong results.
class FarSpace final : public MemorySpace, private Task {
 public:
  explicit FarSpace(TaskList& tasks) { tasks.push_back(*this); }

  static void invert(const Buffer& buffer) {
    for (std::byte& byte : std::span(buffer.data, buffer.size)) {
      byte = ~byte;
    }
  }

  void fail_copies() { fails_ = true; }

  std::string_view name() const override { return "far"; }
  bool owns(const void* /*address*/) override { return false; }
  void copy(const Spot& to_spot, const Spot& from_spot, std::size_t size_bytes,
            Completion& completion) override {
    const Buffer to = to_spot.view.buffer().slice(to_spot.offset, size_bytes);
    const Buffer from = from_spot.view.buffer().slice(from_spot.offset, size_bytes);
    pending_.push_back({to, from, &completion});
  }

 private:
  struct Copy {
    Buffer to;
    Buffer from;
    Completion* completion;
  };

  bool advance() override {
    if (pending_.empty()) {
      return false;
    }
    const Copy copy = pending_.front();
    pending_.pop_front();
    copy_bytes(copy.to.data, copy.from.data, copy.from.size);
    if (copy.to.space != copy.from.space) {
      invert(copy.to);
    }
    copy.completion->complete(fails_ ? error(Code::kSystem, "the far copy failed") : Status());
    return true;
  }

  std::deque<Copy> pending_;
  bool fails_ = false;
};

}  // namespace weft::test
