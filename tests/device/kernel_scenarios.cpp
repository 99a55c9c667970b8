// Each collective that has a kernel, beside the same call on host memory. tests/coll compares that with a
// serial reference.

#include <array>
#include <functional>

#include "tests/device/job.h"
#include "weft/collective.h"
#include "weft/runtime.h"

namespace weft::test {
namespace {

using Call = std::function<void(std::byte* input, std::byte* output)>;

// The output starts as a copy of the input, which serves a call in place. The call on GPUs comes last.
void compare_with_host(const Job& job, const std::string& what, const Data& input, const Call& call) {
  std::vector<Data> outputs;
  for (const Memory memory : {Memory::kPageable, Memory::kDevice}) {
    const TestBuffer sent(memory, input.size());
    const TestBuffer received(memory, input.size(), job.rank == 1 ? 4 : 0);
    sent.write(input);
    received.write(input);
    call(sent.data(), received.data());
    expect_same(sent.read(), input, concat("the input of ", what));
    outputs.push_back(received.read());
  }
  expect_same(outputs.back(), outputs.front(), concat("the output of ", what));
}

// Calls whose blocks have `count` ints.
class Kinds {
 public:
  Kinds(const Job& job, int count, int root, bool in_place)
      : job_(job), count_(count), root_(root), in_place_(in_place), is_root_(job.rank == root) {}

  void check_reductions() const {
    const MPI_Comm comm = job_.comm;
    check("MPI_Reduce", Division::kTwoShot, [&](std::byte* input, std::byte* output) {
      MPI_Reduce(is_root_ ? source(input) : input, output, count_, MPI_INT, MPI_SUM, root_, comm);
    });
    check("MPI_Scan", Division::kNone, [&](std::byte* input, std::byte* output) {
      MPI_Scan(source(input), output, count_, MPI_INT, MPI_MAX, comm);
    });
    check("MPI_Exscan", Division::kNone, [&](std::byte* input, std::byte* output) {
      MPI_Exscan(source(input), output, count_, MPI_INT, MPI_SUM, comm);
    });
  }

  void check_shares() const {
    const MPI_Comm comm = job_.comm;
    check("MPI_Reduce_scatter_block", Division::kNone, [&](std::byte* input, std::byte* output) {
      MPI_Reduce_scatter_block(source(input), output, count_, MPI_INT, MPI_SUM, comm);
    });
    std::vector<int> shares(job_.size, count_ / 3);
    shares.front() = in_place_ ? 1 : 0;
    shares.back() = count_;
    check("MPI_Reduce_scatter", Division::kNone, [&](std::byte* input, std::byte* output) {
      MPI_Reduce_scatter(source(input), output, shares.data(), MPI_INT, MPI_BXOR, comm);
    });
  }

  void check_moves() const {
    const MPI_Comm comm = job_.comm;
    check("MPI_Bcast", Division::kTwoShot,
          [&](std::byte* /*input*/, std::byte* output) { MPI_Bcast(output, count_, MPI_INT, root_, comm); });
    check("MPI_Gather", Division::kNone, [&](std::byte* input, std::byte* output) {
      MPI_Gather(is_root_ ? source(input) : input, count_, MPI_INT, output, count_, MPI_INT, root_, comm);
    });
    check("MPI_Scatter", Division::kNone, [&](std::byte* input, std::byte* output) {
      MPI_Scatter(input, count_, MPI_INT, is_root_ ? source(output) : output, count_, MPI_INT, root_, comm);
    });
    check("MPI_Allgather", Division::kNone, [&](std::byte* input, std::byte* output) {
      MPI_Allgather(source(input), count_, MPI_INT, output, count_, MPI_INT, comm);
    });
    check("MPI_Alltoall", Division::kNone, [&](std::byte* input, std::byte* output) {
      MPI_Alltoall(source(input), count_, MPI_INT, output, count_, MPI_INT, comm);
    });
  }

 private:
  void* source(void* buffer) const { return in_place_ ? MPI_IN_PLACE : buffer; }

  void check(const char* name, Division division, const Call& call) const {
    const Problem problem = new_problem(static_cast<std::size_t>(count_) * job_.size);
    compare_with_host(job_, concat(name, " of ", count_, " ints", in_place_ ? " in place" : ""),
                      problem.input(job_.rank), call);
    job_.expect_path(count_ * sizeof(int), division);
  }

  const Job& job_;
  int count_;
  int root_;
  bool in_place_;
  bool is_root_;
};

// With the tests' settings, the longest blocks take several rounds.
void kernels_give_what_the_host_gives(const Job& job) {
  const int past_packets = static_cast<int>(packet_bytes() / sizeof(int)) + 1;
  int turn = 0;
  for (const int count : {1, 1027, past_packets, past_packets, 18001, 18003}) {
    const bool in_place = turn % 2 == 1;
    const Kinds kinds(job, count, turn % job.size, in_place);
    kinds.check_reductions();
    kinds.check_moves();
    // In place, MPI wants a share where no kernel can put it.
    const Job for_shares = in_place ? job.expecting_no_kernel() : job;
    Kinds(for_shares, count, 0, in_place).check_shares();
    ++turn;
  }
}

// Ints that lie `spacing` apart, each to be counted as one element.
MPI_Datatype spaced_int(int spacing) {
  MPI_Datatype type = MPI_DATATYPE_NULL;
  MPI_Type_create_resized(MPI_INT, 0, static_cast<MPI_Aint>(spacing * sizeof(int)), &type);
  MPI_Type_commit(&type);
  return type;
}

// Only ranks 0 and 1 exchange the longest blocks, so the others learn from them how long the call is.
void an_alltoall_takes_uneven_and_strided_blocks(const Job& job) {
  MPI_Datatype every_other = spaced_int(2);
  for (const int longest : {40, 9001}) {
    std::vector<int> counts;
    std::vector<int> starts;
    for (int other = 0; other < job.size; ++other) {
      counts.push_back(job.rank + other == 1 ? longest : (job.rank + other) % 3 * 7);
      starts.push_back(other * longest);
    }
    const auto check = [&](const char* what, bool in_place, MPI_Datatype sent, MPI_Datatype received) {
      const Data data = new_problem(std::size_t{2} * longest * job.size).input(job.rank);
      compare_with_host(job, what, data, [&](std::byte* input, std::byte* output) {
        MPI_Alltoallv(in_place ? MPI_IN_PLACE : input, counts.data(), starts.data(), sent, output,
                      counts.data(), starts.data(), received, job.comm);
      });
      job.expect_path(longest * sizeof(int), Division::kNone);
    };
    check("uneven blocks", false, MPI_INT, MPI_INT);
    check("blocks that are packed", false, every_other, MPI_INT);
    check("blocks with gaps, in place", true, every_other, every_other);
  }
  MPI_Type_free(&every_other);
}

void a_block_that_is_too_long_overwrites_nothing(const Job& job) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_dup(job.comm, &comm);
  MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
  std::vector<int> sent(job.size, 2);
  const std::vector<int> room = sent;
  std::vector<int> starts(job.size);
  for (int other = 0; other < job.size; ++other) {
    starts[other] = 2 * (job.size - 1 - other);  // so the guard follows the block from rank 0
  }
  sent[1] = job.rank == 0 ? 1000 : 2;
  const TestBuffer input(Memory::kDevice, 2000 * sizeof(int));
  const TestBuffer output(Memory::kDevice, sizeof(int) * 2 * job.size);
  const std::string message =
      message_of(MPI_Alltoallv(input.data(), sent.data(), starts.data(), MPI_INT, output.data(), room.data(),
                               starts.data(), MPI_INT, comm));
  expect(job.rank != 1 || message.find("room for 8 bytes from rank 0, which sends more") != std::string::npos,
         "rank 1 was told: ", message);
  output.read();
  MPI_Comm_free(&comm);
}

void ranks_that_disagree_on_gpus_are_told(const Job& job) {
  const TestBuffer buffer(Memory::kDevice, 100 * sizeof(int));
  MPI_Comm_set_errhandler(job.comm, MPI_ERRORS_RETURN);
  const std::string message =
      message_of(job.rank == 0 ? MPI_Bcast(buffer.data(), 100, MPI_INT, 0, job.comm)
                               : MPI_Allreduce(MPI_IN_PLACE, buffer.data(), 100, MPI_INT, MPI_SUM, job.comm));
  for (const char* part : {"broadcast of 400 bytes", "allreduce (sum) of 100"}) {
    expect(message.find(part) != std::string::npos, "the error is: ", message);
  }
}

// Random bits, of which each 16 bytes keep those in `mask`.
Data masked_input(const Job& job, std::size_t size_bytes, std::array<std::uint32_t, 4> mask) {
  Data data = new_problem(size_bytes / sizeof(int)).input(job.rank);
  for (std::size_t index = 0; index < data.size(); ++index) {
    data[index] &= std::as_bytes(std::span(mask))[index % sizeof(mask)];
  }
  return data;
}

// The masks keep NaNs and padding out, and make ties likely where they matter.
void check_mpis_types(const Job& job, std::size_t size_bytes) {
  const auto check = [&](MPI_Datatype type, std::array<MPI_Op, 2> ops, std::array<std::uint32_t, 4> mask) {
    MPI_Aint lower_bound = 0;
    MPI_Aint extent = 0;
    MPI_Type_get_extent(type, &lower_bound, &extent);
    for (const MPI_Op op : ops) {
      compare_with_host(job, concat("a type of ", extent, " bytes"), masked_input(job, size_bytes, mask),
                        [&](std::byte* input, std::byte* output) {
                          MPI_Allreduce(input, output, static_cast<int>(size_bytes / extent), type, op,
                                        job.comm);
                        });
      job.expect_path(size_bytes);
    }
  };
  constexpr std::uint32_t kBelowTwo = 0xbfffffff;
  for (const MPI_Datatype type : {MPI_C_FLOAT_COMPLEX, MPI_C_DOUBLE_COMPLEX}) {
    check(type, {MPI_SUM, MPI_PROD}, {kBelowTwo, kBelowTwo, kBelowTwo, kBelowTwo});
  }
  for (const MPI_Datatype type : {MPI_SHORT_INT, MPI_2INT, MPI_FLOAT_INT}) {
    check(type, {MPI_MINLOC, MPI_MAXLOC}, {0x8001, 0xff, 0x8001, 0xff});
  }
  for (const MPI_Datatype type : {MPI_LONG_INT, MPI_DOUBLE_INT}) {
    check(type, {MPI_MINLOC, MPI_MAXLOC}, {1, 0x80000000, 0xff, 0});
  }
  check(MPI_C_BOOL, {MPI_LAND, MPI_LXOR}, {0x01010101, 0x01010101, 0x01010101, 0x01010101});
}

template <class T>
void check_native_type(const Job& job, const Team& team, std::size_t size_bytes, std::uint32_t mask) {
  for (const Reducer<T>& reducer : {Reducer<T>(Average()), Reducer<T>(Op::kProduct), Reducer<T>(Op::kMin)}) {
    const Data data = masked_input(job, size_bytes, {mask, mask, mask, mask});
    compare_with_host(
        job, concat("numbers of ", sizeof(T), " bytes"), data, [&](std::byte* input, std::byte* output) {
          const std::size_t count = size_bytes / sizeof(T);
          team.run(Collective::allreduce(std::span(reinterpret_cast<const T*>(input), count),
                                         std::span(reinterpret_cast<T*>(output), count), reducer));
        });
  }
}

// The job counts the kernels in the log.
void kernels_take_complex_pairs_and_narrow_floats(const Job& job) {
  Runtime runtime;
  for (const std::size_t size_bytes : {std::size_t{528}, packet_bytes() + 4000}) {
    check_mpis_types(job, size_bytes);
    check_native_type<Half>(job, runtime.world(), size_bytes, 0xfbfffbff);
    check_native_type<Bfloat16>(job, runtime.world(), size_bytes, 0xbfffbfff);
    check_native_type<Float8E4m3>(job, runtime.world(), size_bytes, 0xfefefefe);
    check_native_type<Float8E5m2>(job, runtime.world(), size_bytes, 0xfbfbfbfb);
    check_native_type<std::int16_t>(job, runtime.world(), size_bytes, ~0U);
    check_native_type<float>(job, runtime.world(), size_bytes, 0xbfffffff);
  }
}

}  // namespace

std::span<const Scenario> kernel_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"KernelsGiveWhatTheHostGives", kernels_give_what_the_host_gives},
      {"AnAlltoallTakesUnevenAndStridedBlocks", an_alltoall_takes_uneven_and_strided_blocks},
      {"ABlockThatIsTooLongOverwritesNothing", a_block_that_is_too_long_overwrites_nothing},
      {"RanksThatDisagreeOnGpusAreTold", ranks_that_disagree_on_gpus_are_told},
      {"KernelsTakeComplexPairsAndNarrowFloats", kernels_take_complex_pairs_and_narrow_floats},
  };
  return kScenarios;
}

}  // namespace weft::test
