// Collectives in the order of a stream.

#include <list>

#include "tests/device/native_stream.h"
#include "tests/gpusim/counters.h"

namespace weft::test {
namespace {

// Small enough for a sum over the ranks to fit, so that an average is exact.
std::uint8_t element(int rank, std::size_t index) {
  return static_cast<std::uint8_t>((index * 7 + index / 251 + static_cast<std::size_t>(rank) * 13) % 61);
}

Data bytes_from(std::size_t count, const std::function<int(std::size_t index)>& value_at) {
  Data data(count);
  for (std::size_t index = 0; index < count; ++index) {
    data[index] = static_cast<std::byte>(value_at(index));
  }
  return data;
}

Data input_of(int rank, std::size_t count, std::size_t first = 0) {
  return bytes_from(count, [&](std::size_t index) { return element(rank, first + index); });
}

// Of the ranks below `end`, with `extra` added to each rank's elements.
Data sum_of(int end, std::size_t count, std::size_t first = 0, int extra = 0) {
  return bytes_from(count, [&](std::size_t index) {
    int sum = 0;
    for (int rank = 0; rank < end; ++rank) {
      sum += element(rank, first + index) + extra;
    }
    return sum;
  });
}

// A block from each rank.
Data blocks_of(int ranks, std::size_t count, std::size_t first = 0) {
  return bytes_from(static_cast<std::size_t>(ranks) * count, [&](std::size_t index) {
    return element(static_cast<int>(index / count), first + index % count);
  });
}

std::span<std::uint8_t> numbers(const TestBuffer& buffer, std::size_t count) {
  return {reinterpret_cast<std::uint8_t*>(buffer.data()), count};
}

// Collectives that are all queued before any is waited for.
class Batch {
 public:
  Batch(const Job& job, Memory memory, std::size_t count)
      : job_(job),
        memory_(memory),
        count_(count),
        all_(count * static_cast<std::size_t>(job.size)),
        own_start_(count * static_cast<std::size_t>(job.rank)),
        root_{job.size - 1},
        input_(input_of(job.rank, all_), memory) {
    add_reductions();
    add_equal_blocks();
    add_uneven_blocks();
  }

  void run(const Queue& queue) const {
    for (const Collective& call : calls_) {
      queue.stream.run(call);
    }
    queue.finish();
    for (const Outcome& outcome : outcomes_) {
      expect_same(outcome.buffer.read(), outcome.expected,
                  concat(outcome.name, " of ", count_, " bytes in memory ", static_cast<int>(memory_)));
    }
  }

 private:
  struct Outcome {
    Outcome(const char* call, Data result, const Data& before, Memory memory)
        : name(call), expected(std::move(result)), buffer(before, memory) {}

    const char* name;
    Data expected;
    Filled buffer;
  };

  std::span<std::uint8_t> output(const char* name, const Data& expected, const Data& before) {
    return numbers(outcomes_.emplace_back(name, expected, before, memory_).buffer, expected.size());
  }
  std::span<std::uint8_t> output(const char* name, const Data& expected) {
    return output(name, expected, Data(expected.size()));
  }
  Data at_root(const Data& expected) const {
    return job_.rank == root_.value ? expected : Data(expected.size());
  }
  std::span<std::uint8_t> own() const { return numbers(input_, count_); }
  std::span<std::uint8_t> for_all() const { return numbers(input_, all_); }

  void add_reductions() {
    const Data sum = sum_of(job_.size, count_);
    const Data mean =
        bytes_from(count_, [&](std::size_t index) { return static_cast<int>(sum[index]) / job_.size; });
    const auto in_place = output("an average in place", mean, input_of(job_.rank, count_));
    calls_ = {
        Collective::barrier(),
        Collective::allreduce(own(), output("allreduce", sum), Op::kSum),
        Collective::allreduce(in_place, in_place, Average()),
        Collective::reduce(own(), output("reduce", at_root(sum)), Op::kSum, root_),
        Collective::reduce_scatter(for_all(), output("reduce_scatter", sum_of(job_.size, count_, own_start_)),
                                   Op::kSum),
        Collective::scan(own(), output("scan", sum_of(job_.rank + 1, count_)), Op::kSum),
        Collective::exclusive_scan(own(), output("exclusive_scan", sum_of(job_.rank, count_)), Op::kSum)};
  }

  void add_equal_blocks() {
    const Data gathered = blocks_of(job_.size, count_);
    const Data swapped = blocks_of(job_.size, count_, own_start_);
    const auto in_place = output("alltoall in place", swapped, input_of(job_.rank, all_));
    calls_.insert(
        calls_.end(),
        {Collective::broadcast(
             output("broadcast", input_of(root_.value, count_), input_of(job_.rank, count_)), root_),
         Collective::gather(own(), output("gather", at_root(gathered)), root_),
         Collective::scatter(for_all(), output("scatter", input_of(root_.value, count_, own_start_)), root_),
         Collective::allgather(own(), output("allgather", gathered)),
         Collective::alltoall(for_all(), output("alltoall", swapped)),
         Collective::alltoall(in_place, in_place)});
  }

  // Each block arrives in an allocation of its own.
  void add_uneven_blocks() {
    const auto size_of = [&](int rank) { return count_ / static_cast<std::size_t>(rank + 1); };
    const auto from_each = [&](const char* name, const std::function<Data(int rank)>& block) {
      std::vector<Collective::Destination> blocks;
      blocks.reserve(job_.size);
      for (int rank = 0; rank < job_.size; ++rank) {
        blocks.push_back({output(name, block(rank))});
      }
      return blocks;
    };
    const auto front = [&](int rank) { return input_of(rank, size_of(rank)); };
    const auto for_me = [&](int rank) { return input_of(rank, size_of(job_.rank), own_start_); };
    const Collective::Source mine{own().first(size_of(job_.rank))};
    std::vector<Collective::Source> to_each;
    to_each.reserve(job_.size);
    for (int rank = 0; rank < job_.size; ++rank) {
      to_each.push_back({for_all().subspan(count_ * static_cast<std::size_t>(rank), size_of(rank))});
    }
    const Data even =
        bytes_from(count_ / 2, [&](std::size_t index) { return element(previous_of(job_), 2 * index); });
    const Collective::Outgoing to_next{Rank{next_of(job_)}, {own(), Layout::strided(count_ / 2, 1, 2)}};
    const Collective::Incoming from_previous{Rank{previous_of(job_)}, {output("neighbours", even)}};
    calls_.insert(calls_.end(),
                  {Collective::gatherv(
                       mine, from_each("gatherv", [&](int rank) { return at_root(front(rank)); }), root_),
                   Collective::scatterv(to_each, {output("scatterv", for_me(root_.value))}, root_),
                   Collective::allgatherv(mine, from_each("allgatherv", front)),
                   Collective::alltoallv(to_each, from_each("alltoallv", for_me)),
                   Collective::neighbours({&to_next, 1}, {&from_previous, 1})});
  }

  const Job& job_;
  Memory memory_;
  std::size_t count_;
  std::size_t all_;
  std::size_t own_start_;
  Rank root_;
  Filled input_;
  std::vector<Collective> calls_;
  std::list<Outcome> outcomes_;
};

void every_collective_runs_on_a_stream(const Job& job) {
  const Queue queue;
  for (const std::size_t count : {0, 3, kLargeBytes}) {
    Batch(job, Memory::kDevice, count).run(queue);
  }
  const std::array mix{Memory::kPool, Memory::kDevice, Memory::kManaged};
  Batch(job, mix[job.rank % mix.size()], kLargeBytes).run(queue);
}

// It runs first in its job, as closing the mappings of other scenarios would count as a synchronisation.
void a_queued_collective_is_one_launch_and_waits_for_nothing(const Job& job) {
  const Queue queue;
  const Filled buffer(input_of(job.rank, kLargeBytes));
  const auto data = numbers(buffer, kLargeBytes);
  const Filled other(input_of(job.rank, 8));
  queue.stream.run(Collective::allreduce(numbers(other, 8), numbers(other, 8), Op::kSum));
  queue.finish();
  const Gate gate(queue.cuda);
  add_on_stream(buffer.data(), nullptr, kLargeBytes, queue.cuda.get());
  const auto before = gpusim::read_counters();
  queue.stream.run(Collective::allreduce(data, data, Op::kSum));
  if (const auto after = gpusim::read_counters()) {
    expect(after->launches == before->launches + 1, "the call is not one launch");
    expect(after->stream_synchronizations == before->stream_synchronizations &&
               after->device_synchronizations == before->device_synchronizations,
           "the call synchronised");
  }
  expect(cudaStreamQuery(queue.cuda.get()) == cudaErrorNotReady, "the stream has passed a closed gate");
  queue.runtime.world().barrier();  // it overtakes the queued call
  gate.open();
  queue.finish();
  expect_same(buffer.read(), sum_of(job.size, kLargeBytes, 0, 1), "the sum");
}

// The graph outlives the team of its calls.
void a_graph_repeats_its_collectives(const Job& job) {
  const Queue queue;
  const Filled input(input_of(job.rank, kLargeBytes));
  const Filled sum{Data(kLargeBytes)};
  const Filled first{Data(kLargeBytes)};
  const Captured graph(queue.cuda, [&] {
    const Stream stream(queue.runtime.world().duplicate(), queue.cuda.get());
    add_on_stream(input.data(), nullptr, kLargeBytes, queue.cuda.get());
    stream.run(Collective::allreduce(numbers(input, kLargeBytes), numbers(sum, kLargeBytes), Op::kSum));
    stream.run(Collective::broadcast(numbers(job.rank == 0 ? input : first, kLargeBytes), Rank{0}));
  });
  int launches = 0;
  for (const int burst : {1, 4}) {
    for (int index = 0; index < burst; ++index, ++launches) {
      graph.launch(queue.cuda);
    }
    queue.finish();
    expect_same(sum.read(), sum_of(job.size, kLargeBytes, 0, launches),
                concat("the sum of launch ", launches));
    expect_same((job.rank == 0 ? input : first).read(), sum_of(1, kLargeBytes, 0, launches), "the broadcast");
  }
}

void a_refused_collective_does_not_count(const Job& job) {
  constexpr std::size_t kTooLong = 64 << 20;
  const Queue queue;
  const Filled buffer(input_of(job.rank, 8));
  const auto data = numbers(buffer, 8);
  if (job.rank == 0) {
    expect_thrown([&] { queue.stream.run(Collective::broadcast(numbers(buffer, kTooLong), Rank{0})); },
                  {"Stream::run", "do not fit in their GPU allocation"});
    expect_thrown(
        [&] {
          queue.stream.run(Collective::allreduce(data, data, {std::plus(), Order::kAny}));
        },
        {"an operator of the program's cannot run on a stream"});
  }
  queue.stream.run(Collective::allreduce(data, data, Op::kSum));
  queue.finish();
  expect_same(buffer.read(), sum_of(job.size, 8), "the sum");
}

void ranks_that_disagree_on_a_stream_are_told(const Job& job) {
  const Queue queue;
  const Filled buffer(input_of(job.rank, 8));
  const auto uneven = numbers(buffer, job.rank == 0 ? 4 : 8);
  queue.stream.run(Collective::allreduce(uneven, uneven, Op::kSum));
  expect_thrown([&] { queue.finish(); }, {"stream-ordered allreduce", "ranks disagree"});
  queue.stream.run(Collective::allreduce(numbers(buffer, 8), numbers(buffer, 8), Op::kSum));
  queue.finish();
  expect_same(buffer.read(), sum_of(job.size, 8), "the sum after the failure");
}

void a_rank_leaves_before_a_collective(const Job& job) {
  if (const Queue queue; job.rank != 1) {
    queue.stream.run(Collective::barrier());
    expect_thrown([&] { queue.finish(); }, {"stream-ordered barrier", "finalized"});
  }
  expect(MPI_Finalize() == MPI_SUCCESS, "MPI_Finalize failed");
  leave(job.rank == 1 ? "left" : "was told");
}

// Rank 0's call has begun, and waits for a block that rank 1 never sends. Rank 1 stays until rank 0 has gone.
void a_reset_ends_a_collective(const Job& job) {
  return_errors(job);
  std::array<std::uint8_t, 2> bytes{};
  const Collective::Outgoing outgoing{Rank{1}, {std::span(bytes).first(1)}};
  const Collective::Incoming incoming{Rank{1 - job.rank}, {std::span(bytes).last(1)}};
  {
    const Queue queue;
    queue.stream.run(Collective::neighbours({&outgoing, job.rank == 0 ? 1U : 0U}, {&incoming, 1}));
    if (job.rank == 1) {
      queue.finish();
    }
    MPI_Barrier(job.comm);
  }
  if (job.rank == 0) {
    check(cudaDeviceReset(), "cudaDeviceReset");
    expect_error(MPI_Finalize(), {"stream-ordered neighbours", "destroyed"});
  } else {
    expect_error(MPI_Recv(nullptr, 0, MPI_BYTE, 0, 0, job.comm, MPI_STATUS_IGNORE), {"finalized"});
    MPI_Finalize();
  }
  leave("ended");
}

}  // namespace

std::span<const Scenario> stream_collectives() {
  static constexpr Scenario kScenarios[] = {
      {"EveryCollectiveRunsOnAStream", every_collective_runs_on_a_stream},
      {"AQueuedCollectiveIsOneLaunchAndWaitsForNothing",
       a_queued_collective_is_one_launch_and_waits_for_nothing},
      {"AGraphRepeatsItsCollectives", a_graph_repeats_its_collectives},
      {"ARefusedCollectiveDoesNotCount", a_refused_collective_does_not_count},
      {"RanksThatDisagreeOnAStreamAreTold", ranks_that_disagree_on_a_stream_are_told},
      {"ARankLeavesBeforeACollective", a_rank_leaves_before_a_collective},
      {"AResetEndsACollective", a_reset_ends_a_collective},
  };
  return kScenarios;
}

}  // namespace weft::test
