// Host calls that are refused. None of them fails the team.

#include <array>

#include "tests/in_kernel/scenario.h"

namespace weft::test::in_kernel {
namespace {

using namespace std::chrono_literals;
using Kind = Error::Kind;

// Only rank 1's are bad.
void bad_options_fail_in_all_ranks(const Job& job) {
  const auto check_refused = [&](const KernelOptions& bad, Kind kind, const std::string& text) {
    expect_error([&] { Kernels(job.world, job.rank == 1 ? bad : KernelOptions()); }, kind, {"Kernels", text});
  };
  check_refused({.signal_count = 3}, Kind::kMismatch, "signals");
  check_refused({.signal_count = ~0U}, Kind::kInvalidArgument, "4294967295 signals");
  check_refused({.time_limit = -1ns}, Kind::kInvalidArgument, "the time limit is -1 ns");
  check_refused({.version = 99}, Kind::kMismatch, "built with version 99");
}

void only_a_window_of_the_team_is_taken(const Job& job) {
  const Kernels kernels(job.world);
  const auto dynamic = Window<u8>::dynamic(job.world);
  const auto reversed = Window<u8>::allocate(job.world.split(0, -job.rank), 1);
  const std::array windows{Window<u8>::allocate(job.world, 1), Window<u8>::allocate(job.world, 1)};
  expect_error([&] { kernels.window(dynamic); }, Kind::kUnsupported, {"Kernels::window", "dynamic"});
  expect_error([&] { kernels.window(reversed); }, Kind::kInvalidArgument, {"another order"});
  expect_error([&] { kernels.window(windows.at(job.rank % 2)); }, Kind::kMismatch, {"different windows"});
  kernels.window(windows[0]);
  if (job.rank == 0) {
    kernels.window(windows[0].as<int>());  // only the first call is collective
  }
  for (const Window<u8>& window : {dynamic, reversed, windows[0], windows[1]}) {
    window.free();
  }
  expect_error([&] { kernels.window(windows[1]); }, Kind::kMisuse, {"freed"});
  kernels.free();
}

void a_bad_host_call_does_nothing(const Job& job) {
  const std::vector<int> three{1, 2, 3};
  const Array<int> region(4);
  const auto window = Window<int>::register_memory(job.world, region.span());
  const Kernels kernels(job.world, {.signal_count = 2});
  const device::Team team = kernels.team();
  const Rank next = job.next();
  const Rank none{job.size};
  expect_error(
      [&] {
        kernels.put(window, {next, 0}, three);
      },
      Kind::kMisuse, {"Kernels::put", "not been given"});
  kernels.window(window);
  expect_error([&] { kernels.put(window, {next, 2}, three); }, Kind::kOutOfRange, {"8..19", "16 bytes"});
  expect_error(
      [&] {
        kernels.put(window, {none, 0}, three);
      },
      Kind::kInvalidArgument, {concat("rank ", job.size)});
  expect_error(
      [&] {
        kernels.put(window, {next, 0}, three, team.signal(2).set(1));
      },
      {"signal 2", "2 signals"});
  expect_error([&] { kernels.notify(next, team.signal(2).set(1)); }, {"Kernels::notify", "signal 2"});
  expect_error([&] { kernels.notify({-1}, team.signal(0).set(1)); }, Kind::kInvalidArgument, {"no rank -1"});
  expect_error([&] { kernels.handler(RequestHandler<int>()); }, Kind::kMisuse, {"Kernels::handler", "empty"});
  kernels.check();
  kernels.free();
  expect_equal(region.read(), {0, 0, 0, 0}, "the region");

  const std::function<void()> calls[] = {[&] { kernels.team(); },
                                         [&] { kernels.window(window); },
                                         [&] {
                                           kernels.put(window, {next, 0}, three);
                                         },
                                         [&] { kernels.notify(next, team.signal(0).set(1)); },
                                         [&] { kernels.quiet(); },
                                         [&] { kernels.check(); },
                                         [&] { kernels.abort(""); },
                                         [&] { kernels.free(); }};
  for (const std::function<void()>& call : calls) {
    expect_error(call, Kind::kMisuse, {"has been freed"});
  }
  window.free();
}

void bad_images_are_refused(const Job& job) {
  const Array<int> on_gpu(1);
  std::vector<int> on_host(1);
  expect_error([&] { Images(job.runtime, 0); }, Kind::kInvalidArgument, {"Images", "not 0"});
  const Images images(job.runtime, 2);
  expect_error([&] { images.team({2}); }, Kind::kInvalidArgument, {"Images::team", "2"});
  expect_error([&] { images.window<int>({on_gpu.span()}); }, Kind::kInvalidArgument, {"for 2 images"});
  expect_error(
      [&] {
        images.window<int>({on_gpu.span(), on_host});
      },
      Kind::kInvalidArgument, {"image 1", "not in GPU memory"});
  images.check();
}

const Scenarios kScenarios{
    {"BadOptionsFailInAllRanks", bad_options_fail_in_all_ranks},
    {"OnlyAWindowOfTheTeamIsTaken", only_a_window_of_the_team_is_taken},
    {"ABadHostCallDoesNothing", a_bad_host_call_does_nothing},
    {"BadImagesAreRefused", bad_images_are_refused},
};

}  // namespace
}  // namespace weft::test::in_kernel
