// CudaSpace::copy, against the plain list of a layout's offsets. Each rank runs these alone.

#include <list>
#include <set>
#include <thread>

#include "device/cuda_space.h"
#include "tests/device/job.h"
#include "tests/gpusim/counters.h"
#include "tests/host/layout_model.h"

namespace weft::test {
namespace {

// Small, so that little data fills the slots and their tables.
constexpr std::size_t kSlotBytes = 2048;

class Space {
 public:
  explicit Space(std::size_t slot_bytes = kSlotBytes) : space_(device::Driver::open(), tasks_, slot_bytes) {}

  MemorySpace* of(Memory memory) {
    return memory == Memory::kPinned || memory == Memory::kPageable ? nullptr : &space_;
  }

  void start(const Spot& to, const Spot& from, std::size_t size_bytes) {
    space_.copy(to, from, size_bytes, completions_.emplace_back());
  }

  void finish() { check(outcome()); }

  // The first failure.
  Status outcome() {
    Status status;
    for (; !completions_.empty(); completions_.pop_front()) {
      while (!completions_.front().done()) {
        tasks_.for_each([](Task& task) { task.advance(); });
        std::this_thread::yield();
      }
      status = status.ok() ? completions_.front().status() : status;
    }
    return status;
  }

 private:
  std::list<Completion> completions_;
  TaskList tasks_;
  device::CudaSpace space_;
};

Data data_of_text(const std::string& bytes) {
  const auto* first = reinterpret_cast<const std::byte*>(bytes.data());
  return {first, first + bytes.size()};
}

// Copies of a layout in some memory, and the same on the host.
class Operand {
 public:
  Operand(Space& space, Memory memory, const Model& element, std::size_t count, unsigned seed)
      : region_(element, count, seed), buffer_(memory, region_.bytes.size(), seed % 2 == 0 ? 0 : seed % 16) {
    buffer_.write(data_of_text(region_.bytes));
    check(cudaStreamSynchronize(nullptr), "cudaStreamSynchronize");
    view_ = region_.view();
    view_.origin = displace(buffer_.data(), reinterpret_cast<std::intptr_t>(view_.origin) -
                                                reinterpret_cast<std::intptr_t>(region_.bytes.data()));
    view_.space = space.of(memory);
  }

  const View& view() const { return view_; }
  std::string packed() const { return region_.packed(); }

  void expect_to_hold(std::size_t offset, const std::string& data, const std::string& what) const {
    expect_same(buffer_.read(),
                data_of_text(region_.after_unpacking(packed().replace(offset, data.size(), data))), what);
  }

 private:
  Region region_;
  TestBuffer buffer_;
  View view_;
};

Model blocks_of(const std::vector<LayoutBlock>& blocks) {
  const Model byte{run_of(1), {0}, OffsetRange{0, 1}};
  Model made{checked(indexed_layout(*byte.layout, blocks))};
  for (const LayoutBlock& block : blocks) {
    made.place(byte, block.offset, block.count);
  }
  return made;
}

Model rows(std::size_t count, std::size_t row_bytes, std::int64_t stride) {
  std::vector<LayoutBlock> blocks;
  for (std::size_t row = 0; row < count; ++row) {
    blocks.push_back({static_cast<std::int64_t>(row) * stride, row_bytes});
  }
  return blocks_of(blocks);
}

Model irregular(Generator& random, std::size_t count) {
  std::vector<LayoutBlock> blocks;
  for (std::int64_t offset = 0; blocks.size() < count; offset += 40) {
    blocks.push_back({offset + static_cast<std::int64_t>(random.below(8)), 1 + random.below(32)});
  }
  return blocks_of(blocks);
}

bool overlaps_itself(const Model& element, std::size_t count) {
  Model copies;
  copies.place(element, 0, count);
  return std::set(copies.offsets.begin(), copies.offsets.end()).size() != copies.offsets.size();
}

// Copies of it hold at least `size_bytes`.
std::size_t count_for(const Model& element, std::size_t size_bytes) {
  return divide_up(size_bytes, element.offsets.size());
}

Model random_model(Generator& random, std::size_t size_bytes, bool is_written) {
  while (true) {
    const std::size_t choice = random.below(8);
    Model made = choice == 0   ? rows(1, 64, 0)
                 : choice == 1 ? irregular(random, 20 + random.below(80))
                               : random.model();
    if (!made.offsets.empty() && !(is_written && overlaps_itself(made, count_for(made, size_bytes)))) {
      return made;
    }
  }
}

void check_random_copy(Space& space, unsigned seed, Memory to_memory, Memory from_memory, int from_shift) {
  Generator random(seed);
  const std::size_t size_bytes = 1 + random.below(seed % 8 == 0 ? 6 * kSlotBytes : 700);
  const std::size_t to_offset = random.below(2) * random.below(100);
  const std::size_t from_offset = random.below(2) * random.below(100);
  const Model to_model = random_model(random, to_offset + size_bytes, true);
  const Model from_model = random_model(random, from_offset + size_bytes, false);
  select_gpu(from_shift);
  const Operand from(space, from_memory, from_model, count_for(from_model, from_offset + size_bytes),
                     seed / 2);
  select_gpu();
  const Operand to(space, to_memory, to_model, count_for(to_model, to_offset + size_bytes), seed + 1000);

  space.start({to.view(), to_offset}, {from.view(), from_offset}, size_bytes);
  space.finish();
  to.expect_to_hold(to_offset, from.packed().substr(from_offset, size_bytes),
                    concat("the copy of seed ", seed));
}

void any_layout_is_copied_to_any_other(const Job&) {
  Space space;
  unsigned seed = 0;
  for (const Memory memory : gpu_memories()) {
    for (int round = 0; round < 9; ++round) {
      check_random_copy(space, ++seed, memory, Memory::kDevice, 0);
      check_random_copy(space, ++seed, Memory::kDevice, memory, 0);
      check_random_copy(space, ++seed, memory, memory, 1);
      for (const Memory host : {Memory::kPageable, Memory::kPinned}) {
        check_random_copy(space, ++seed, memory, host, 0);
        check_random_copy(space, ++seed, host, memory, 0);
      }
    }
  }
}

// More than the copier has events or slots for.
void many_copies_may_be_queued(const Job&) {
  constexpr std::size_t kCopies = 80;
  constexpr std::size_t kCopyBytes = 50;
  Space space;
  Generator random(1);
  const Model strided = rows(kCopies * kCopyBytes / 8, 8, -24);
  const Model ragged = irregular(random, 300);
  for (const Memory memory : {Memory::kDevice, Memory::kPageable}) {
    for (const Model* model : {&strided, &ragged}) {
      const Operand from(space, Memory::kDevice, *model, 1, 2);
      const Operand to(space, memory, strided, 1, 4);
      for (std::size_t offset = 0; offset < kCopies * kCopyBytes; offset += kCopyBytes) {
        space.start({to.view(), offset}, {from.view(), offset}, kCopyBytes);
      }
      space.finish();
      to.expect_to_hold(0, from.packed().substr(0, kCopies * kCopyBytes), "queued copies");
    }
  }
}

// Two rows of a layout whose packed offsets pass 32 bits. Its other bytes do not exist.
void offsets_may_exceed_32_bits(const Job&) {
  constexpr std::size_t kRow = std::size_t{1} << 33;
  Space space;
  const Operand from(space, Memory::kDevice, rows(2, 24, 40), 1, 2);
  const Operand to(space, Memory::kDevice, rows(1, 48, 0), 1, 4);
  const LayoutPtr huge = checked(repeated_layout(*run_of(24), kRow + 2, 40));
  const View view =
      view_of(displace(from.view().origin, -40 * std::int64_t{kRow}), *huge, 1, from.view().space);
  space.start({to.view()}, {view, 24 * kRow}, 48);
  space.finish();
  to.expect_to_hold(0, from.packed(), "a copy from far into a layout");
}

void a_copy_on_the_gpu_is_one_launch_or_one_copy(const Job&) {
  constexpr std::size_t kSizeBytes = 4 * kSlotBytes;
  Space space;
  const Model contiguous = rows(1, kSizeBytes, 0);
  const Model column = rows(kSizeBytes / 8, 8, 24);
  const Model face = rows(kSizeBytes / 64, 64, 128);
  const auto check_cost = [&](const Model& to_model, const Model& from_model, std::uint64_t launches) {
    const Operand from(space, Memory::kDevice, from_model, 1, 2);
    const Operand to(space, Memory::kDevice, to_model, 1, 4);
    space.start({to.view()}, {from.view()}, 1);  // the first copy sets up
    space.finish();
    const gpusim::Counters before = gpusim::read_counters().value();
    space.start({to.view()}, {from.view()}, kSizeBytes);
    space.finish();
    const gpusim::Counters after = gpusim::read_counters().value();
    expect(after.launches - before.launches == launches, after.launches - before.launches, " launches");
    expect(after.bytes_host_to_device == before.bytes_host_to_device &&
               after.bytes_device_to_host == before.bytes_device_to_host,
           "bytes passed through the host");
    expect(after.allocations == before.allocations, "a copy allocated");
    expect(after.stream_synchronizations == before.stream_synchronizations &&
               after.device_synchronizations == before.device_synchronizations,
           "a copy synchronised");
    to.expect_to_hold(0, from.packed(), "a counted copy");
  };
  check_cost(contiguous, contiguous, 0);
  check_cost(contiguous, column, 1);
  check_cost(column, contiguous, 1);
  check_cost(face, column, 1);
}

// For a card of 4 MiB, where the kernel's table finds no room.
void without_the_kernel_only_data_with_gaps_fails(const Job&) {
  Space space(4 * kMiB);
  const Operand strided(space, Memory::kDevice, rows(4, 8, 24), 1, 2);
  const Operand from(space, Memory::kDevice, rows(1, 32, 0), 1, 4);
  const Operand to(space, Memory::kDevice, rows(1, 32, 0), 1, 6);
  space.start({to.view()}, {strided.view()}, 32);
  const Status refused = space.outcome();
  expect(refused.message().find("out of memory") != std::string::npos, "the error is: ", refused.message());
  space.start({to.view()}, {from.view()}, 32);
  space.finish();
  to.expect_to_hold(0, from.packed(), "a contiguous copy");
}

}  // namespace

std::span<const Scenario> copy_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"AnyLayoutIsCopiedToAnyOther", any_layout_is_copied_to_any_other},
      {"ManyCopiesMayBeQueued", many_copies_may_be_queued},
      {"OffsetsMayExceed32Bits", offsets_may_exceed_32_bits},
      {"ACopyOnTheGpuIsOneLaunchOrOneCopy", a_copy_on_the_gpu_is_one_launch_or_one_copy},
      {"WithoutTheKernelOnlyDataWithGapsFails", without_the_kernel_only_data_with_gaps_fails},
  };
  return kScenarios;
}

}  // namespace weft::test
