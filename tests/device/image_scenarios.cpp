// Stream-ordered collectives among images. The jobs count the paths in the log.

#include <deque>
#include <future>

#include "tests/device/native_stream.h"
#include "tests/gpusim/counters.h"

namespace weft::test {
namespace {

int gpu_count() {
  int gpus = 0;
  check(cudaGetDeviceCount(&gpus), "cudaGetDeviceCount");
  return gpus;
}

// This process's images, with a stream for each GPU that they use.
class Crew {
 public:
  // An image's GPU is so many after the process's own.
  explicit Crew(std::vector<int> shifts)
      : shifts_(std::move(shifts)), team_(runtime_.world(), static_cast<int>(shifts_.size())) {
    for (int shift = 0; shift <= shifts_.back(); ++shift) {
      select_gpu(shift);
      cuda_.emplace_back();
    }
    for (const int shift : shifts_) {
      streams_.emplace_back(runtime_.world(), cuda_[shift].get());
    }
    select_gpu();
  }

  const Runtime& runtime() const { return runtime_; }
  const ImageTeam& team() const { return team_; }
  const TestStream& cuda() const { return cuda_.front(); }
  const std::vector<Stream>& streams() const { return streams_; }

  std::vector<Collective> prepare(const Exercise& exercise) {
    practices_.clear();
    std::vector<Collective> calls;
    for (int local = 0; local < team_.local_count(); ++local) {
      select_gpu(shifts_[local]);
      calls.push_back(practices_.emplace_back(exercise, team_.image(local).rank().value).call());
    }
    select_gpu();
    return calls;
  }
  void reset() const { std::ranges::for_each(practices_, &Practice::reset); }
  void finish() const {
    for (const TestStream& cuda : cuda_) {
      check(cudaStreamSynchronize(cuda.get()), "cudaStreamSynchronize");
    }
    std::ranges::for_each(streams_, &Stream::check);
    std::ranges::for_each(practices_, &Practice::expect_done);
  }

  void run(const Exercise& exercise) {
    Stream::run(team_, prepare(exercise), streams_);
    finish();
  }
  void run_every_kind() {
    for (const Exercise& exercise : Exercise::all(team_.size())) {
      run(exercise);
    }
  }

 private:
  Runtime runtime_{{.threads = RuntimeOptions::Threads::kMultiple}};
  std::vector<int> shifts_;
  ImageTeam team_;
  std::deque<TestStream> cuda_;
  std::vector<Stream> streams_;
  std::deque<Practice> practices_;
};

void the_images_of_a_gpu_run_every_kind(const Job& job) {
  Crew(std::vector(job.rank == 0 ? 3 : 1, 0)).run_every_kind();
}

// In one process. Two of the images share a GPU.
void images_may_have_different_gpus(const Job& /*job*/) {
  Crew({0, 0, std::min(gpu_count() - 1, 1)}).run_every_kind();
}

void a_graph_has_one_launch_for_eight_images(const Job& /*job*/) {
  Crew crew(std::vector(8, 0));
  for (const std::size_t count : {256, 10001}) {
    const std::vector<Collective> calls =
        crew.prepare({Exercise::kAllreduce, crew.team().size(), 0, count, true});
    const Captured graph(crew.cuda(), [&] { crew.streams().front().run(crew.team(), calls); });
    for (int launch = 0; launch < 2; ++launch) {
      crew.reset();
      const auto before = gpusim::read_counters();
      graph.launch(crew.cuda());
      if (const auto after = gpusim::read_counters()) {
        expect(after->launches == before->launches + 1, "it took ", after->launches - before->launches,
               " launches");
      }
      crew.finish();
    }
  }
}

// Rank 1 calls for all its images at once.
void each_image_may_call_from_its_own_thread(const Job& job) {
  Crew crew({0, 0});
  const auto in_threads = [&](const std::vector<Collective>& calls, const Stream& stream) {
    std::future<void> other =
        std::async(std::launch::async, [&] { stream.run(crew.team().image(1), calls[1]); });
    stream.run(crew.team().image(0), calls[0]);
    other.get();
  };
  const Exercise exercise(Exercise::kAllreduce, crew.team().size(), 0, 1003);
  if (job.rank == 0) {
    const std::vector<Collective> calls = crew.prepare(exercise);
    expect_thrown([&] { in_threads(calls, Stream(crew.runtime().world(), nullptr)); }, {"a default stream"});
    expect_thrown(
        [&] {
          in_threads({calls[0], Collective::barrier()}, crew.streams()[0]);
        },
        {"images disagree"});
  }
  for (int turn = 0; turn < 3; ++turn) {
    const std::vector<Collective> calls = crew.prepare(exercise);
    if (job.rank == 1) {
      crew.streams()[0].run(crew.team(), calls);
    } else {
      in_threads(calls, crew.streams()[0]);
    }
    crew.finish();
  }
}

void the_images_of_a_gpu_need_one_stream(const Job& /*job*/) {
  Crew crew({0, 0});
  const Exercise exercise(Exercise::kAllreduce, crew.team().size(), 0, 3);
  const std::vector<Collective> calls = crew.prepare(exercise);
  const TestStream other;
  const std::vector streams{crew.streams()[0], Stream(crew.runtime().world(), other.get())};
  expect_thrown([&] { Stream::run(crew.team(), calls, streams); }, {"must use one stream"});
  expect_thrown([&] { Stream::run(crew.team(), calls, std::span(streams).first(1)); }, {"1 streams for 2"});
  crew.run(exercise);
}

// The first GPU's launch would wait for the second's.
void blocking_launches_are_refused_on_two_gpus(const Job& /*job*/) {
  Crew crew({0, 1});
  expect_thrown([&] { crew.run({Exercise::kAllreduce, 2, 0, 3}); }, {"CUDA_LAUNCH_BLOCKING"});
}

// One more than a launch takes.
void nine_images_on_a_gpu_take_a_schedule(const Job& /*job*/) {
  Crew crew(std::vector(9, 0));
  crew.run({Exercise::kAllreduce, crew.team().size(), 0, 37});
}

}  // namespace

std::span<const Scenario> image_scenarios() {
  static constexpr Scenario kScenarios[] = {
      {"TheImagesOfAGpuRunEveryKind", the_images_of_a_gpu_run_every_kind},
      {"ImagesMayHaveDifferentGpus", images_may_have_different_gpus},
      {"AGraphHasOneLaunchForEightImages", a_graph_has_one_launch_for_eight_images},
      {"EachImageMayCallFromItsOwnThread", each_image_may_call_from_its_own_thread},
      {"TheImagesOfAGpuNeedOneStream", the_images_of_a_gpu_need_one_stream},
      {"BlockingLaunchesAreRefusedOnTwoGpus", blocking_launches_are_refused_on_two_gpus},
      {"NineImagesOnAGpuTakeASchedule", nine_images_on_a_gpu_take_a_schedule},
  };
  return kScenarios;
}

}  // namespace weft::test
