#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <optional>
#include <thread>

#include "tests/ml/nccl/rank.h"

namespace weft::test {
namespace {

// Different in each rank and place.
Numbers numbers_of(int rank, std::size_t count, std::size_t first = 0) {
  Numbers numbers(count);
  std::ranges::generate(numbers,
                        [next = 100'000.0 * rank + static_cast<double>(first)]() mutable { return ++next; });
  return numbers;
}

Numbers sums_of(int ranks, std::size_t count, std::size_t first = 0) {
  Numbers sums(count);
  for (int rank = 0; rank < ranks; ++rank) {
    std::ranges::transform(sums, numbers_of(rank, count, first), sums.begin(), std::plus());
  }
  return sums;
}

// Each collective once, with `count` elements in a block.
class Moves {
 public:
  Moves(Rank& self, ncclComm_t comm, std::size_t count, bool in_place)
      : self_(self),
        comm_(comm),
        count_(count),
        in_place_(in_place),
        all_(count * self.size),
        own_(count * self.rank),
        root_(self.size - 1) {}

  void reduce() {
    fill();
    end(ncclAllReduce(input_->at(), output_->at(), count_, ncclFloat, ncclSum, comm_, self_.stream));
    output_->expect_numbers(sums_of(self_.size, count_), "ncclAllReduce");
    fill();
    end(ncclReduce(input_->at(), is_root() ? output_->at() : nullptr, count_, ncclFloat, ncclSum, root_,
                   comm_, self_.stream));
    (is_root() ? output_ : input_)
        ->expect_numbers(is_root() ? sums_of(self_.size, count_) : numbers_of(self_.rank, count_),
                         "ncclReduce");
    fill();
    end(ncclReduceScatter(input_->at(), output_->at(own_), count_, ncclFloat, ncclSum, comm_, self_.stream));
    output_->expect_numbers(sums_of(self_.size, count_, own_), "ncclReduceScatter", own_);
  }

  void gather() {
    for (const bool is_for_all : {true, false}) {
      fill();
      end(is_for_all ? ncclAllGather(input_->at(own_), output_->at(), count_, ncclFloat, comm_, self_.stream)
                     : ncclGather(input_->at(own_), is_root() ? output_->at() : nullptr, count_, ncclFloat,
                                  root_, comm_, self_.stream));
      for (int rank = 0; rank < self_.size && (is_for_all || is_root()); ++rank) {
        output_->expect_numbers(numbers_of(rank, count_, rank * count_), "a gather", rank * count_);
      }
    }
  }

  void scatter() {
    fill();
    end(in_place_ ? ncclBcast(input_->at(), count_, ncclFloat, root_, comm_, self_.stream)
                  : ncclBroadcast(is_root() ? input_->at() : nullptr, output_->at(), count_, ncclFloat, root_,
                                  comm_, self_.stream));
    output_->expect_numbers(numbers_of(root_, count_), "ncclBroadcast");
    fill();
    end(ncclScatter(is_root() ? input_->at() : nullptr, output_->at(own_), count_, ncclFloat, root_, comm_,
                    self_.stream));
    output_->expect_numbers(numbers_of(root_, count_, own_), "ncclScatter", own_);
    fill();
    end(ncclAlltoAll(input_->at(), output_->at(), count_, ncclFloat, comm_, self_.stream));
    expect_all_to_all("ncclAlltoAll");
  }

  // Each block goes in two messages, which must keep their order.
  void send_to_all() {
    fill();
    check(ncclGroupStart());
    for (int peer = 0; peer < self_.size; ++peer) {
      for (const auto& [start, length] :
           {std::pair(peer * count_, count_ / 2), {peer * count_ + count_ / 2, count_ - count_ / 2}}) {
        check(ncclSend(input_->at(start), length, ncclFloat, peer, comm_, self_.stream));
        check(ncclRecv(output_->at(start), length, ncclFloat, peer, comm_, self_.stream));
      }
    }
    end(ncclGroupEnd());
    expect_all_to_all("a group of messages");
  }

 private:
  bool is_root() const { return self_.rank == root_; }
  void fill() {
    input_.emplace(numbers_of(self_.rank, all_));
    output_ = in_place_ ? *input_ : Array(Numbers(all_));
  }
  void end(ncclResult_t result) const {
    check(result);
    self_.finish();
    check(async_error_of(comm_));
  }
  void expect_all_to_all(std::string_view what) const {
    for (int rank = 0; rank < self_.size; ++rank) {
      output_->expect_numbers(numbers_of(rank, count_, own_), what, rank * count_);
    }
  }

  Rank& self_;
  ncclComm_t comm_;
  std::size_t count_;
  bool in_place_;
  std::size_t all_;
  std::size_t own_;
  int root_;
  std::optional<Array> input_;
  std::optional<Array> output_;
};

void every_collective_works_in_place_or_not(Rank& self) {
  ncclComm_t comm = self.init();
  for (const std::size_t count : {0, 3, 5003}) {
    for (const bool in_place : {false, true}) {
      Moves moves(self, comm, count, in_place);
      moves.reduce();
      moves.gather();
      moves.scatter();
    }
  }
  check(ncclCommDestroy(comm));
}

void grouped_messages_go_to_all_ranks_at_once(Rank& self) {
  ncclComm_t comm = self.init();
  for (const std::size_t count : {1, 20001}) {
    Moves(self, comm, count, false).send_to_all();
  }
  check(ncclCommDestroy(comm));
}

// With 2 ranks.
void every_type_takes_every_operator(Rank& self) {
  ncclComm_t comm = self.init();
  const std::array<Numbers, 5> results{
      {{4, 6, 6}, {3, 8, 0}, {3, 4, 6}, {1, 2, 0}, {2, 3, 3}}};  // by operator
  for (int type = 0; type < ncclNumTypes; ++type) {
    for (int op = 0; op < ncclNumOps; ++op) {
      const Array data(self.rank == 0 ? Numbers{1, 4, 0} : Numbers{3, 2, 6},
                       static_cast<ncclDataType_t>(type));
      check(ncclAllReduce(data.at(), data.at(), 3, static_cast<ncclDataType_t>(type),
                          static_cast<ncclRedOp_t>(op), comm, self.stream));
      self.finish();
      data.expect_numbers(results[op], concat("operator ", op));
    }
  }
  const Array large({60000}, ncclHalf);
  check(ncclAllReduce(large.at(), large.at(), 1, ncclHalf, ncclAvg, comm, self.stream));
  self.finish();
  large.expect_numbers({60000}, "an average whose sum would overflow");
  check(ncclCommDestroy(comm));
}

// With 2 ranks.
void a_sum_is_premultiplied_from_the_host_or_the_gpu(Rank& self) {
  constexpr std::size_t kCount = 300;
  ncclComm_t comm = self.init();
  for (int index = 0; index < 2 * ncclNumTypes; ++index) {
    const auto type = static_cast<ncclDataType_t>(index / 2);
    const double factor = type < ncclHalf ? 2 : 0.5;
    std::vector<std::byte> on_host = encode({factor}, type);
    ncclRedOp_t op = ncclSum;
    check(index % 2 == 0
              ? ncclRedOpCreatePreMulSum(&op, on_host.data(), type, ncclScalarHostImmediate, comm)
              : ncclRedOpCreatePreMulSum(&op, Array({factor}, type).at(), type, ncclScalarDevice, comm));
    std::ranges::fill(on_host, std::byte{});
    const Array input(Numbers(2 * kCount, self.rank + 1), type);
    const Array output(Numbers(3 * kCount), type);
    check(ncclAllReduce(input.at(), output.at(), kCount, type, op, comm, self.stream));
    check(ncclReduceScatter(input.at(), output.at(kCount), kCount, type, op, comm, self.stream));
    check(ncclReduce(input.at(), output.at(2 * kCount), kCount, type, op, 0, comm, self.stream));
    check(ncclRedOpDestroy(op, comm));
    self.finish();
    output.expect_numbers(Numbers((self.rank == 0 ? 3 : 2) * kCount, 3 * factor), "a pre-multiplied sum");
    input.expect_numbers(Numbers(2 * kCount, self.rank + 1), "its input");
  }
  check(ncclCommDestroy(comm));
}

// With 2 ranks.
void a_graph_repeats_its_calls_and_outlives_its_communicator(Rank& self) {
  ncclComm_t comm = self.init();
  const Array data({1.0 + self.rank, 1.0 + self.rank, 0, 0});
  const Array factor({1});
  ncclRedOp_t op = ncclSum;
  check(ncclRedOpCreatePreMulSum(&op, factor.at(), ncclFloat, ncclScalarDevice, comm));
  cudaGraphExec_t graph = capture(self.stream, [&] {
    check(ncclAllReduce(factor.at(), factor.at(), 1, ncclFloat, ncclSum, comm, self.stream));
    check(ncclReduceScatter(data.at(), data.at(2), 1, ncclFloat, op, comm, self.stream));
    check(ncclGroupStart());
    check(ncclSend(data.at(2), 1, ncclFloat, 1 - self.rank, comm, self.stream));
    check(ncclRecv(data.at(3), 1, ncclFloat, 1 - self.rank, comm, self.stream));
    check(ncclGroupEnd());
  });
  for (const double expected : {6, 12}) {
    check(cudaGraphLaunch(graph, self.stream), "cudaGraphLaunch");
    self.finish();
    data.expect_numbers({expected, expected}, "the graph's result", 2);
  }
  check(cudaGraphLaunch(graph, self.stream), "cudaGraphLaunch");
  check(ncclCommDestroy(comm));
  data.expect_numbers({24, 24}, "the launch before the end", 2);
  check(ncclCommDestroy(self.init()));  // which frees what has ended, but not what a graph holds
  check(cudaGraphLaunch(graph, self.stream), "cudaGraphLaunch");
  self.finish();
  check(cudaGraphExecDestroy(graph), "cudaGraphExecDestroy");
}

// As PyTorch's allocator does it: another stream takes the memory once an event behind the collective has
// fired.
void memory_may_be_reused_once_the_stream_has_passed(Rank& self) {
  constexpr std::size_t kCount = 20000;
  ncclComm_t comm = self.init();
  const Array data(Numbers(kCount, 1));
  const Array sevens(Numbers(kCount, 7));
  cudaEvent_t passed = nullptr;
  check(cudaEventCreateWithFlags(&passed, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  if (self.rank != 0) {
    self.wait_for(0);
  }
  check(ncclAllReduce(data.at(), data.at(), kCount, ncclFloat, ncclSum, comm, self.stream));
  check(cudaEventRecord(passed, self.stream), "cudaEventRecord");
  if (self.rank == 0) {
    expect(cudaEventQuery(passed) == cudaErrorNotReady,
           "the stream has passed a collective that no other rank has begun");
    check(cudaStreamWaitEvent(nullptr, passed), "cudaStreamWaitEvent");
    check(cudaMemcpyAsync(data.at(), sevens.at(), kCount * sizeof(float), cudaMemcpyDefault),
          "cudaMemcpyAsync");
    self.tell(0);
  }
  check(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
  check(ncclCommDestroy(comm));
  data.expect_numbers(Numbers(kCount, self.rank == 0 ? 7 : self.size), "the buffer");
}

// With 2 ranks. The first message's stream is held up by a collective.
void messages_on_different_streams_keep_their_order(Rank& self) {
  ncclComm_t comm = self.init();
  const Array data({0, 1.0 - self.rank, 2.0 - 2 * self.rank});
  cudaStream_t other = nullptr;
  check(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  if (self.rank == 1) {
    self.wait_for(0);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  check(ncclAllReduce(data.at(), data.at(), 1, ncclFloat, ncclSum, comm, self.stream));
  for (const int index : {1, 2}) {
    check(self.rank == 0 ? ncclSend(data.at(index), 1, ncclFloat, 1, comm, index == 1 ? self.stream : other)
                         : ncclRecv(data.at(index), 1, ncclFloat, 0, comm, self.stream));
  }
  self.tell(0);
  check(ncclCommDestroy(comm));
  data.expect_numbers({0, 1, 2}, "the two messages");
}

void ranks_may_exit_without_destroying_anything(Rank& self) {
  ncclComm_t comm = self.init();
  const Array data(numbers_of(self.rank, 5003));
  std::this_thread::sleep_for(std::chrono::milliseconds(self.rank == 1 ? 100 : 0));
  check(ncclReduce(data.at(), data.at(), 5003, ncclFloat, ncclSum, 0, comm, self.stream));
  self.finish();
  check(async_error_of(comm));
  data.expect_numbers(self.rank == 0 ? sums_of(self.size, 5003) : numbers_of(self.rank, 5003), "ncclReduce");
}

// Older headers do not declare these.
template <class... Arguments>
auto with_no_config(ncclResult_t (* /*plain*/)(Arguments...), const char* name) {
  const auto function =
      reinterpret_cast<ncclResult_t (*)(Arguments..., const void*)>(dlsym(RTLD_DEFAULT, name));
  return [function](Arguments... arguments) { return function(arguments..., nullptr); };
}

// For two ranks.
void the_forms_with_a_config_do_the_same(Rank& self) {
  ncclComm_t comm = self.init();
  const Array input({1.0 + self.rank, 11.0 + self.rank});
  const auto expect = [&](auto plain, const char* name, const std::array<Numbers, 2>& outputs,
                          auto... middle) {
    const Array output({0, 0});
    check(with_no_config(plain, name)(input.at(), output.at(), middle..., comm, self.stream), name);
    self.finish();
    output.expect_numbers(outputs[self.rank], name);
  };
  expect(ncclAllReduce, "ncclAllReduceConfig", {{{3, 23}, {3, 23}}}, 2, ncclFloat, ncclSum);
  expect(ncclReduce, "ncclReduceConfig", {{{0, 0}, {3, 23}}}, 2, ncclFloat, ncclSum, 1);
  expect(ncclReduceScatter, "ncclReduceScatterConfig", {{{3, 0}, {23, 0}}}, 1, ncclFloat, ncclSum);
  expect(ncclBroadcast, "ncclBroadcastConfig", {{{2, 12}, {2, 12}}}, 2, ncclFloat, 1);
  expect(ncclAllGather, "ncclAllGatherConfig", {{{1, 2}, {1, 2}}}, 1, ncclFloat);
  expect(ncclAlltoAll, "ncclAlltoAllConfig", {{{1, 2}, {11, 12}}}, 1, ncclFloat);
  expect(ncclGather, "ncclGatherConfig", {{{0, 0}, {1, 2}}}, 1, ncclFloat, 1);
  expect(ncclScatter, "ncclScatterConfig", {{{2, 0}, {12, 0}}}, 1, ncclFloat, 1);
  check(ncclCommDestroy(comm));
}

}  // namespace

std::span<const Scenario> data_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"TheFormsWithAConfigDoTheSame", the_forms_with_a_config_do_the_same},
      {"EveryCollectiveWorksInPlaceOrNot", every_collective_works_in_place_or_not},
      {"GroupedMessagesGoToAllRanksAtOnce", grouped_messages_go_to_all_ranks_at_once},
      {"EveryTypeTakesEveryOperator", every_type_takes_every_operator},
      {"ASumIsPremultipliedFromTheHostOrTheGpu", a_sum_is_premultiplied_from_the_host_or_the_gpu},
      {"AGraphRepeatsItsCallsAndOutlivesItsCommunicator",
       a_graph_repeats_its_calls_and_outlives_its_communicator},
      {"MemoryMayBeReusedOnceTheStreamHasPassed", memory_may_be_reused_once_the_stream_has_passed},
      {"MessagesOnDifferentStreamsKeepTheirOrder", messages_on_different_streams_keep_their_order},
      {"RanksMayExitWithoutDestroyingAnything", ranks_may_exit_without_destroying_anything},
  };
  return kScenarios;
}

}  // namespace weft::test
