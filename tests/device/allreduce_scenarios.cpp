// What allreduce computes, and at what cost.

#include <array>

#include "host/base/bytes.h"
#include "tests/device/job.h"
#include "tests/gpusim/counters.h"

namespace weft::test {
namespace {

constexpr Reduction kByteSum{ElementType::kUint8, Operator::kSum};
constexpr Reduction kDoubleSum{ElementType::kDouble, Operator::kSum};

void every_type_and_operator_matches_the_reference(const Job& job) {
  for (int type = 0; type <= static_cast<int>(ElementType::kDouble); ++type) {
    const Operator last =
        type < static_cast<int>(ElementType::kFloat) ? Operator::kBitwiseXor : Operator::kMax;
    for (int op = 0; op <= static_cast<int>(last); ++op) {
      const Reduction reduction{static_cast<ElementType>(type), static_cast<Operator>(op)};
      const std::size_t element_bytes = Problem{reduction, 1}.size_bytes();
      check_allreduce(job, new_problem(kSmallCount, reduction));
      check_allreduce(job, new_problem(packet_bytes() / element_bytes + 7, reduction));
    }
  }
}

// Long and short calls alternate, so that each finds what another left in the scratch.
void any_count_works_in_place_or_not(const Job& job) {
  const std::size_t limit = packet_bytes();
  const std::array<std::size_t, 12> sizes{0,         limit, 1,  limit + 1, 15,     200003,
                                          limit - 1, 16,    17, 8193,      131072, 4099};
  bool in_place = false;
  for (const std::size_t size_bytes : sizes) {
    check_allreduce(job, new_problem(size_bytes, kByteSum), {.in_place = in_place});
    in_place = !in_place;
  }
  check_both_algorithms(job, {.in_place = true});
}

void floating_sums_follow_rank_order(const Job& job) {
  check_allreduce(job, new_problem(kSmallCount, kDoubleSum));
  check_allreduce(job, new_problem(large_count(), {ElementType::kFloat, Operator::kSum}));
}

void each_buffer_may_have_its_own_alignment(const Job& job) {
  const std::array<std::size_t, 5> misalignments{0, 1, 4, 8, 14};
  for (std::size_t turn = 0; turn < misalignments.size(); ++turn) {
    const Placement placement{
        .input_misalignment = misalignments[(turn + job.rank) % misalignments.size()],
        .output_misalignment = misalignments[(2 * turn + job.rank) % misalignments.size()],
        .in_place = turn == 2};
    check_allreduce(job, new_problem(kSmallCount, kDoubleSum), placement);
    check_allreduce(job, new_problem(large_count(), kDoubleSum), placement);
  }
}

// With the default settings, more than one round.
void a_large_buffer_is_reduced(const Job& job) {
  check_allreduce(job,
                  new_problem(17 * kMiB / sizeof(std::int64_t) + 3, {ElementType::kInt64, Operator::kSum}));
}

void reductions_without_a_kernel_are_staged(const Job& job) {
  const TestBuffer buffer(Memory::kDevice, sizeof(long double));
  long double number = job.rank + 1;
  buffer.write(Data(bytes_of(number).begin(), bytes_of(number).end()));
  MPI_Allreduce(MPI_IN_PLACE, buffer.data(), 1, MPI_LONG_DOUBLE, MPI_SUM, job.comm);
  number = read_as<long double>(buffer.read());
  expect(2 * number == job.size * (job.size + 1), "the sum is ", static_cast<double>(number));
  job.expecting_no_kernel().expect_path(sizeof(long double));
  check_both_algorithms(job);
}

// Only the simulator has counters.
void a_warm_call_is_one_launch_and_no_copy(const Job& job) {
  for (const std::size_t count : {kSmallCount, large_count()}) {
    const TestBuffer buffer(Memory::kDevice, count * sizeof(int));
    const auto allreduce = [&] {
      MPI_Allreduce(MPI_IN_PLACE, buffer.data(), static_cast<int>(count), MPI_INT, MPI_SUM, job.comm);
      const std::optional<gpusim::Counters> counters = gpusim::read_counters();
      expect(counters.has_value(), "this scenario needs the simulator");
      return *counters;
    };
    const gpusim::Counters before = allreduce();
    const gpusim::Counters after = allreduce();
    const std::uint64_t steps = job.last_path().find("two-shot") == std::string::npos ? 2 : 3;
    const std::uint64_t launches = after.launches - before.launches;
    expect(launches == (job.shares_a_gpu ? steps : 1), count, " ints took ", launches, " launches");
    expect(after.bytes_host_to_device == before.bytes_host_to_device &&
               after.bytes_device_to_host == before.bytes_device_to_host &&
               after.bytes_device_to_device == before.bytes_device_to_device,
           "a warm call made a copy");
    expect(after.allocations == before.allocations && after.ipc_mappings == before.ipc_mappings,
           "a warm call allocated or mapped memory");
    expect(after.device_synchronizations == before.device_synchronizations,
           "a warm call waited for the device");
  }
}

// Only the simulator has counters.
void a_rank_sends_little_more_than_it_must(const Job& job) {
  const Problem problem = new_problem(100003);
  check_allreduce(job, problem);
  const std::uint64_t before = gpusim::read_counters().value().kernel_writes.peer;
  check_allreduce(job, problem);
  const auto sent_bytes = static_cast<double>(gpusim::read_counters().value().kernel_writes.peer - before);
  const double least_bytes = 2.0 * (job.size - 1) / job.size * static_cast<double>(problem.size_bytes());
  expect(sent_bytes > 0.95 * least_bytes && sent_bytes < 1.05 * least_bytes, "it sent ", sent_bytes,
         " bytes, where ", least_bytes, " are needed");
}

}  // namespace

std::span<const Scenario> allreduce_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"EveryTypeAndOperatorMatchesTheReference", every_type_and_operator_matches_the_reference},
      {"AnyCountWorksInPlaceOrNot", any_count_works_in_place_or_not},
      {"FloatingSumsFollowRankOrder", floating_sums_follow_rank_order},
      {"EachBufferMayHaveItsOwnAlignment", each_buffer_may_have_its_own_alignment},
      {"ALargeBufferIsReduced", a_large_buffer_is_reduced},
      {"ReductionsWithoutAKernelAreStaged", reductions_without_a_kernel_are_staged},
      {"AWarmCallIsOneLaunchAndNoCopy", a_warm_call_is_one_launch_and_no_copy},
      {"ARankSendsLittleMoreThanItMust", a_rank_sends_little_more_than_it_must},
  };
  return kScenarios;
}

}  // namespace weft::test
