#include "tests/api/exercise.h"
#include "tests/api/world.h"

namespace weft::test {
namespace {

int images_in(int process) {
  return std::array{2, 1, 3, 1}[static_cast<std::size_t>(process % 4)];
}

// How a process makes the calls of all its images from one thread.
enum Form { kAllBlock, kAllStart, kEachStarts, kAllPersist, kEachPersists };

void run_in(Form form, const ImageTeam& images, const std::vector<Collective>& calls) {
  Event event;
  if (form == kAllBlock) {
    images.run(calls);
  } else if (form == kAllStart) {
    images.start(calls, event);
  } else if (form == kAllPersist) {
    images.prepare(calls).start(event);
  }
  for (int local = images.local_count() - 1; local >= 0; --local) {
    if (form == kEachPersists) {
      images.image(local).prepare(calls[local]).start(event);
    } else if (form == kEachStarts && local != 0) {
      images.image(local).start(calls[local], event);
    } else if (form == kEachStarts) {
      images.image(local).run(calls[local]);  // the last may block
    }
  }
  event.wait();
}

class ImageTeams : public ThreadedWorld {
 protected:
  void check(const Exercise& exercise, Form form, Sync sync = {}) const {
    std::vector<Placed<int>> arrays;
    std::vector<Collective> calls;
    arrays.reserve(images.local_count());
    for (int image = first; image < first + images.local_count(); ++image) {
      calls.push_back(
          exercise.call(image, arrays.emplace_back(to_receive(exercise.before(image)))).with(sync));
    }
    run_in(form, images, calls);
    for (int local = 0; local < images.local_count(); ++local) {
      EXPECT_TRUE(arrays[local].read() == exercise.after(first + local))
          << exercise.describe() << ", image " << first + local << ", form " << form;
    }
  }

  const ImageTeam images{team, images_in(rank)};
  const int first = images.first_image_of(team.rank()).value;
};

TEST_F(ImageTeams, AreRankedByProcessAndThenByIndex) {
  int next_image = 0;
  for (int process = 0; process < size; ++process) {
    EXPECT_EQ(images.count_of(Rank{process}), images_in(process));
    EXPECT_EQ(images.first_image_of(Rank{process}), Rank{next_image});
    for (int local = 0; local < images_in(process); ++local, ++next_image) {
      EXPECT_EQ(images.process_of(Rank{next_image}), Rank{process});
      EXPECT_TRUE(process != rank || images.image(local).rank() == Rank{next_image});
    }
  }
  EXPECT_EQ(images.size(), next_image);
}

TEST_F(ImageTeams, RunEveryKindWhileProcessesDifferInForm) {
  for (int turn = 0; const Exercise& exercise : Exercise::all(images.size())) {
    const int form = turn % 7 < 4 ? (turn + rank) % 3 : kAllPersist + (turn + rank) % 2;
    check(exercise, static_cast<Form>(form), turn % 3 == 0 ? Sync{Sync::kAll, Sync::kAll} : Sync{});
    ++turn;
  }
}

TEST_F(ImageTeams, KeepTheImagesOrderForTheProgramsOperator) {
  const auto join = [](long left, long right) {
    return std::stol(std::to_string(left) + std::to_string(right));
  };
  std::vector<long> digits(images.local_count());
  std::vector<Collective> calls;
  for (int image = first; long& digit : digits) {
    digit = ++image;
    calls.push_back(Collective::allreduce({&digit, 1}, std::span(&digit, 1), {join, Order::kOfRanks}));
  }
  images.run(calls);
  EXPECT_EQ(digits, std::vector(digits.size(), std::stol(std::string("123456789").substr(0, images.size()))));
}

TEST_F(ImageTeams, RefuseMisuseBeforeAnyImageBegins) {
  EXPECT_TRUE(
      throws(Error::Kind::kInvalidArgument, "rank 0 asks for 0 images", [&] { ImageTeam(team, rank); }));
  EXPECT_TRUE(throws(Error::Kind::kInvalidArgument, "no image 9", [&] { images.image(9); }));

  const ImageTeam pairs(team, 2);
  const auto window = Window<int>::allocate(team, 1);
  const Collective barrier = Collective::barrier();
  const auto refuses = [&](Error::Kind kind, const char* words, const std::vector<Collective>& calls) {
    return throws(kind, words, [&] { pairs.run(calls); });
  };
  EXPECT_TRUE(refuses(Error::Kind::kInvalidArgument, "1 collectives for 2 local images", {barrier}));
  EXPECT_TRUE(refuses(Error::Kind::kInvalidArgument, "there is no rank",
                      {barrier, Collective::broadcast(window.local(), Rank{pairs.size()})}));
  EXPECT_TRUE(refuses(Error::Kind::kInvalidArgument, "none for an image", {barrier.in(window), barrier}));
  EXPECT_TRUE(refuses(Error::Kind::kMismatch, "calls broadcast of 4 bytes with root 0",
                      {barrier, Collective::broadcast(window.local(), Rank{0})}));
  if (runtime_options().threads == RuntimeOptions::Threads::kOneAtATime) {
    EXPECT_TRUE(throws(Error::Kind::kMisuse, "no second thread", [&] { pairs.image(0).run(barrier); }));
  }
  pairs.run(std::vector{barrier, barrier});
  window.free();
}

using ThreadedImageTeams = ImageTeams;

// The odd processes call for all their images from one thread.
TEST_F(ThreadedImageTeams, BlockInTheirOwnCallsAtTheSameTime) {
  const std::vector<Exercise> exercises = Exercise::all(images.size(), Exercise::kKindCount, 1);
  on_threads(rank % 2 == 0 ? images.local_count() : 1, [&](int local) {
    const ImageTeam::Image image = images.image(local);
    for (const Exercise& exercise : exercises) {
      if (rank % 2 == 1) {
        check(exercise, kAllBlock);
        continue;
      }
      std::vector<int> array = exercise.before(image.rank().value);
      image.run(exercise.call(image.rank().value, array));
      EXPECT_TRUE(array == exercise.after(image.rank().value)) << exercise.describe();
    }
  });
}

TEST_F(ThreadedImageTeams, OneImagesFailureEndsTheCallsOfAll) {
  on_threads(images.local_count(), [&](int local) {
    const ImageTeam::Image image = images.image(local);
    const auto add = [&](int left, int right) {
      return image.rank() == Rank{1} ? throw std::runtime_error("no luck") : left + right;
    };
    std::vector<int> data{1};
    const Collective call = Collective::scan(data, data, {add, Order::kAny}).with({.exit = Sync::kAll});
    EXPECT_TRUE(throws(Error::Kind::kAborted, "no luck", [&] { image.run(call); }));
    image.run(Collective::allreduce(std::vector{1}, data, Op::kSum));
    EXPECT_EQ(data[0], images.size());
  });
}

}  // namespace
}  // namespace weft::test
