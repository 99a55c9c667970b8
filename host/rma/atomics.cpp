#include "host/rma/atomics.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "host/base/cpu.h"
#include "host/kernels/kernels.h"
#include "host/layout/pack.h"
#include "host/reduce/elements.h"

namespace weft::rma {
namespace {

using Element = std::array<std::byte, kMostElementBytes>;

PairShape struct_shape(ElementType type) {
  static constexpr auto kShapes = [] {
    std::array<PairShape, kElementTypeCount> shapes{};
    for_each_element_type([&]<class T>(ElementType each) {
      static_assert(sizeof(T) <= kMostElementBytes);
      if constexpr (kIsIndexed<T>) {
        shapes[static_cast<std::size_t>(each)] = {sizeof(T::value), offsetof(T, index)};
      }
    });
    return shapes;
  }();
  return kShapes[static_cast<std::size_t>(type)];
}

Element with_padding(const std::byte* pair, PairShape shape) {
  Element padded{};
  std::memcpy(padded.data(), pair, shape.value_bytes);
  std::memcpy(padded.data() + shape.index_offset, pair + shape.value_bytes, sizeof(int));
  return padded;
}

void reduce_unpadded_pairs(const Update& update, std::span<std::byte> run, const std::byte* operand) {
  const ReduceKernel reduce = kernels().reduce(update.reduction);
  const PairShape shape = struct_shape(update.reduction.type);
  for (std::size_t offset = 0; offset < run.size(); offset += shape.value_bytes + sizeof(int)) {
    Element left = with_padding(&run[offset], shape);
    const Element right = with_padding(operand + offset, shape);
    reduce(left.data(), left.data(), left.data(), right.data(), size_of(update.reduction.type));
    std::memcpy(&run[offset], left.data(), shape.value_bytes);
    std::memcpy(&run[offset + shape.value_bytes], left.data() + shape.index_offset, sizeof(int));
  }
}

// Whether another rank may be updating one of the run's elements without the mutex, which the caller holds.
bool shares_words(const Control& control, ElementType type, std::span<std::byte> run) {
  const std::int64_t begin = offset_from(control, run.data());
  return type >= ElementType::kInt32 && type <= ElementType::kUint64 &&
         begin < control.words_end.load(std::memory_order_relaxed) &&
         begin + std::ssize(run) > control.words_begin.load(std::memory_order_relaxed) &&
         reinterpret_cast<std::uintptr_t>(run.data()) % size_of(type) == 0;
}

template <class Word>
Word update_word(const Update& update, std::atomic_ref<Word> word, const std::byte* operand) {
  if (update.kind == Update::Kind::kNoOp) {
    return word.load();
  }
  const auto given = read_as<Word>({operand, sizeof(Word)});
  if (update.kind == Update::Kind::kReplace) {
    return word.exchange(given);
  }
  if (update.reduction.op == Operator::kSum) {
    return word.fetch_add(given);
  }
  Word before = word.load();
  Word after{};
  do {
    after = before;
    reduce_run(update, std::as_writable_bytes(std::span(&after, 1)), operand);
  } while (!word.compare_exchange_weak(before, after));
  return before;
}

template <class Word>
void update_words(const Update& update, const Portion& portion, std::size_t offset,
                  std::span<std::byte> run) {
  for (std::size_t done = 0; done < run.size(); done += sizeof(Word)) {
    const std::byte* operand = update.kind == Update::Kind::kNoOp ? nullptr : portion.operand + offset + done;
    const Word before = update_word(update, std::atomic_ref(*reinterpret_cast<Word*>(&run[done])), operand);
    if (portion.previous != nullptr) {
      std::memcpy(portion.previous + offset + done, &before, sizeof(Word));
    }
  }
}

// `run` holds whole elements, from `offset` on in the portion.
void update_plainly(const Update& update, const Portion& portion, std::size_t offset,
                    std::span<std::byte> run) {
  if (portion.previous != nullptr) {
    copy_bytes(portion.previous + offset, run.data(), run.size());
  }
  if (update.kind == Update::Kind::kNoOp) {
    return;
  }
  const std::byte* operand = portion.operand + offset;
  if (update.kind == Update::Kind::kReplace) {
    copy_bytes(run.data(), operand, run.size());
  } else {
    reduce_run(update, run, operand);
  }
}

void update_run(const Control& control, const Update& update, const Portion& portion, std::size_t offset,
                std::span<std::byte> run) {
  if (!shares_words(control, update.reduction.type, run)) [[likely]] {
    update_plainly(update, portion, offset, run);
    return;
  }
  const auto within_run = [&](const std::atomic<std::int64_t>& bound) {
    const std::int64_t distance = bound.load(std::memory_order_relaxed) - offset_from(control, run.data());
    return static_cast<std::size_t>(std::clamp<std::int64_t>(distance, 0, std::ssize(run)));
  };
  const std::size_t word_bytes = size_of(update.reduction.type);
  const std::size_t begin = within_run(control.words_begin) / word_bytes * word_bytes;
  const std::size_t end = round_up(within_run(control.words_end), word_bytes);
  const auto update_shared =
      word_bytes == sizeof(std::uint64_t) ? update_words<std::uint64_t> : update_words<std::uint32_t>;
  update_plainly(update, portion, offset, run.first(begin));
  update_shared(update, portion, offset + begin, run.subspan(begin, end - begin));
  update_plainly(update, portion, offset + end, run.subspan(end));
}

// Run by run, so that an element that a layout names twice is updated twice.
void update_runs(const Control& control, const Update& update, const View& target, const Portion& portion) {
  const std::size_t element_size = element_bytes(update);
  std::size_t run_begin = 0;
  std::size_t updated = 0;  // beyond run_begin if an element began in an earlier run
  for_each_run(target, portion.position, portion.size_bytes, [&](std::byte* run, std::size_t run_bytes) {
    const std::size_t run_end = run_begin + run_bytes;
    if (updated + element_size <= run_end) {
      const std::size_t length = (run_end - updated) / element_size * element_size;
      update_run(control, update, portion, updated, {run + (updated - run_begin), length});
      updated += length;
    }
    if (updated < run_end) {
      Element storage;
      const std::span<std::byte> split(storage.data(), element_size);
      pack(target, portion.position + updated, split);
      update_run(control, update, portion, updated, split);
      if (update.kind != Update::Kind::kNoOp) {
        unpack(target, portion.position + updated, split);
      }
      updated += element_size;
    }
    run_begin = run_end;
  });
}

template <class Word>
void compare_and_swap_word(std::byte* target, const Portion& portion) {
  auto before = read_as<Word>({portion.operand + sizeof(Word), sizeof(Word)});
  std::atomic_ref(*reinterpret_cast<Word*>(target))
      .compare_exchange_strong(before, read_as<Word>({portion.operand, sizeof(Word)}));
  std::memcpy(portion.previous, &before, sizeof(Word));
}

void compare_and_swap(const Control& control, ElementType type, std::byte* target, const Portion& portion) {
  if (shares_words(control, type, {target, portion.size_bytes})) {
    const bool is_wide = size_of(type) == sizeof(std::uint64_t);
    (is_wide ? compare_and_swap_word<std::uint64_t> : compare_and_swap_word<std::uint32_t>)(target, portion);
    return;
  }
  const std::byte* expected = portion.operand + portion.size_bytes;
  copy_bytes(portion.previous, target, portion.size_bytes);
  if (std::memcmp(target, expected, portion.size_bytes) == 0) {
    copy_bytes(target, portion.operand, portion.size_bytes);
  }
}

}  // namespace

std::size_t element_bytes(const Update& update) {
  const ElementType type = update.reduction.type;
  const std::size_t value_bytes = update.skips_padding ? struct_shape(type).value_bytes : 0;
  return value_bytes != 0 ? value_bytes + sizeof(int) : size_of(type);
}

PairShape pair_shape(const Update& update) {
  const PairShape shape = struct_shape(update.reduction.type);
  return {shape.value_bytes, update.skips_padding ? shape.value_bytes : shape.index_offset};
}

void reduce_run(const Update& update, std::span<std::byte> run, const std::byte* operand) {
  if (update.skips_padding && struct_shape(update.reduction.type).value_bytes != 0) {
    reduce_unpadded_pairs(update, run, operand);
  } else {
    kernels().reduce(update.reduction)(run.data(), run.data(), run.data(), operand, run.size());
  }
}

Status check_atomic(const Effect& effect, std::size_t size_bytes) {
  const Update& update = effect.update;
  const auto [type, op] = update.reduction;
  if (static_cast<std::size_t>(type) >= kElementTypeCount || static_cast<std::size_t>(op) >= kOperatorCount ||
      update.kind > Update::Kind::kNoOp) [[unlikely]] {
    return error(Code::kInvalidArgument, "the element type or the operator is unknown");
  }
  if (update.kind == Update::Kind::kReduce && !is_defined(update.reduction)) [[unlikely]] {
    return error(Code::kInvalidArgument, name_of(op), " is not defined for ", name_of(type));
  }
  const std::size_t element_size = element_bytes(update);
  if (size_bytes != element_size && size_bytes % element_size != 0) [[unlikely]] {
    return error(Code::kInvalidArgument, size_bytes, " bytes are not a whole number of elements of ",
                 name_of(type));
  }
  return {};
}

bool try_widen_words(Control& control, std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t kMostBytes = 4 * kKiB;

  const auto widen = [&] {
    begin = std::min(begin, control.words_begin.load(std::memory_order_relaxed));
    end = std::max(end, control.words_end.load(std::memory_order_relaxed));
    return end - begin <= kMostBytes;
  };
  if (!widen()) {
    return false;
  }
  const std::lock_guard<RobustMutex> held(control.atomics);
  if (!widen()) {
    return false;
  }
  control.words_begin.store(begin, std::memory_order_release);
  control.words_end.store(end, std::memory_order_release);
  return true;
}

void apply_atomically(Control& control, const Effect& effect, const View& target, const Portion& portion) {
  const std::lock_guard<RobustMutex> held(control.atomics);
  if (effect.action == Action::kCompareAndSwap) {
    compare_and_swap(control, effect.update.reduction.type, target.origin, portion);
  } else if (target.is_contiguous()) {
    update_run(control, effect.update, portion, 0, {target.origin + portion.position, portion.size_bytes});
  } else {
    update_runs(control, effect.update, target, portion);
  }
}

bool try_reduce_atomically(Control& control, Reduction reduction, std::span<std::byte> run,
                           const std::byte* operand) {
  prefetch_lines_for_writing(run.data(), std::min(run.size(), kKiB));  // taking the mutex holds up all loads
  const ReduceKernel reduce = kernels().reduce(reduction);
  if (reduce == nullptr) {
    return false;
  }
  const std::lock_guard<RobustMutex> held(control.atomics);
  if (shares_words(control, reduction.type, run)) [[unlikely]] {
    update_run(control, {.reduction = reduction}, {0, run.size(), operand}, 0, run);
  } else {
    reduce(run.data(), run.data(), run.data(), operand, run.size());
  }
  return true;
}

void apply_atomically(Control& control, const Access& access, const View& target) {
  constexpr std::size_t kMostPackedBytes = 12 * kKiB;  // a whole number of elements, but for unpadded pairs

  std::array<std::byte, kMostPackedBytes> packed_operand;
  std::array<std::byte, kMostPackedBytes> packed_result;
  const View& operand = access.operand;
  const View& result = access.result;
  // With nothing to pack, longer portions give the CPU's prefetcher time to get going.
  const std::size_t most_bytes =
      operand.is_contiguous() && result.is_contiguous() ? kMostPortionBytes : kMostPackedBytes;
  const std::size_t step =
      target.size <= most_bytes ? target.size : most_bytes - most_bytes % element_bytes(access.effect.update);
  for (std::size_t position = 0; position < target.size; position += step) {
    Portion portion{position, std::min(step, target.size - position)};
    if (operand.size != 0 && operand.is_contiguous()) {
      portion.operand = operand.origin + position;
    } else if (operand.size != 0) {
      pack(operand, position, {packed_operand.data(), portion.size_bytes});
      portion.operand = packed_operand.data();
    }
    if (result.size != 0) {
      portion.previous = result.is_contiguous() ? result.origin + position : packed_result.data();
    }
    apply_atomically(control, access.effect, target, portion);
    if (portion.previous == packed_result.data()) {
      unpack(result, position, {packed_result.data(), portion.size_bytes});
    }
  }
}

}  // namespace weft::rma
