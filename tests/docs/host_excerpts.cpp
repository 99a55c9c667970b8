// The manual's excerpts that need no GPU, each amid what it takes for granted and a check. For 2 ranks.

#include <weft/mpi.h>
#include <weft/weft.h>

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <numeric>

#include "tests/docs/require.h"

namespace {

void take_tickets() {
  weft::Runtime runtime;
  std::int64_t next_ticket = 0;
  std::optional<std::int64_t> ticket;
  auto grant = runtime.on_reply("queue.grant", [&](weft::ReplyToken, std::int64_t first) { ticket = first; });
  auto take = runtime.on_request("queue.take", [&](weft::RequestToken token, std::int32_t count) {
    std::move(token).reply(grant, std::exchange(next_ticket, next_ticket + count));
  });
  runtime.world().barrier();  // every rank now has both handlers

  take.send(weft::Rank{0}, 16);  // or take.send({team, rank}, 16)
  runtime.wait_until([&] { return ticket.has_value(); });
  runtime.world().barrier();  // rank 0 keeps serving until all have a ticket

  std::vector both{*ticket};
  runtime.world().run(weft::Collective::allreduce(both, both, weft::Op::kSum));
  require(both[0] == 16, "the tickets are 0 and 16");
}

void name_handlers(weft::Runtime& runtime) {
  std::int64_t total = 0;
  const auto add_up = [&](weft::RequestToken, const weft::Integers& arguments) {
    total = std::accumulate(arguments.begin(), arguments.end(), total);
  };

  const weft::Library library(runtime, "pgas");
  auto by_name = library.on_request("spawn", [](weft::RequestToken, weft::Medium, int /*priority*/) {});
  auto by_index = library.on_request({128, "put"}, [](weft::RequestToken, weft::Long) {});
  // add_up takes weft::Integers: 0 to 16 of them, chosen at run time.
  auto counted = library.on_request(weft::HandlerName(129, "get").with_integers(3), add_up);
  auto elsewhere = library.declare_request<weft::Medium, int>("serve");  // only other ranks register it
  runtime.world().barrier();
  counted.send(weft::Rank{1}, {7, 8, 9});

  runtime.drain();
  runtime.world().barrier();
  require(total == (runtime.world().rank().value == 1 ? 48 : 0), "rank 1 has the integers of both ranks");
}

std::size_t serialize(std::string_view task, std::span<std::byte> buffer) {
  return task.copy(reinterpret_cast<char*>(buffer.data()), buffer.size());
}

void negotiate_a_payload(weft::Runtime& runtime) {
  const std::string_view task = "sort";
  const int priority = 5;
  int arrivals = 0;
  auto spawn = runtime.on_request("spawn", [&](weft::RequestToken, weft::Medium closure, int its_priority) {
    arrivals += std::ranges::equal(closure.as<char>(), task) && its_priority == priority ? 1 : 0;
  });
  runtime.world().barrier();

  auto message = spawn.prepare(weft::Rank{1}, {.least_bytes = 64, .most_bytes = 4096});
  const std::size_t used = serialize(task, message.buffer());
  message.commit(used, priority);  // for a long one: commit(used, {window, offset_bytes}, ...)

  runtime.drain();
  runtime.world().barrier();
  require(arrivals == (runtime.world().rank().value == 1 ? 2 : 0), "rank 1 has the tasks of both ranks");
}

void receive_a_column(weft::Runtime& runtime) {
  constexpr std::size_t kRows = 3;
  double matrix[kRows][4] = {};
  bool is_here[4] = {};
  const std::array<double, kRows> values{1, 2, 3};

  auto column = runtime.on_request("column", [&](weft::RequestToken, weft::Incoming incoming, int index) {
    incoming.accept(&matrix[0][index], weft::Layout::strided(kRows, sizeof(double), sizeof(matrix[0])),
                    [&, index](const weft::Error* failure) { is_here[index] = failure == nullptr; });
  });
  runtime.world().barrier();
  if (runtime.world().rank() == weft::Rank{0}) {
    column.send(weft::Rank{1}, weft::Rendezvous(values, [](const weft::Error*) { /* values is free */ }), 3);
  } else {
    runtime.wait_until([&] { return is_here[3]; });
  }

  runtime.drain();
  runtime.world().barrier();
  require(runtime.world().rank().value == 0 || (matrix[0][3] == 1 && matrix[2][3] == 3 && matrix[2][2] == 0),
          "the column is in place");
}

void put_with_a_signal(int rank) {
  const std::vector<double> edge(8, 10 + rank);

  weft::Runtime runtime;
  const weft::Team& world = runtime.world();
  const weft::Rank next{(world.rank().value + 1) % world.size()};
  constexpr weft::Signal kArrived{0};

  auto halo = weft::Window<double>::allocate(world, edge.size(), {.signal_count = 1});
  halo.put({next, 0}, edge, {.signal = kArrived.set(1)});
  halo.wait_at_least(kArrived, 1);  // halo.local() now holds the previous rank's edge

  require(halo.local().back() == 10 + next.value, "the edge has come");
  halo.free();
}

void put_a_column(const weft::Team& world) {
  const std::size_t rows = 2;
  const std::size_t columns = 3;
  const std::vector<double> mine{1, 2, 3, 4, 5, 6};
  const weft::Rank next{1 - world.rank().value};
  const auto matrix = weft::Window<double>::allocate(world, rows * columns);

  const auto column = weft::Layout::strided(rows, sizeof(double), columns * sizeof(double));
  weft::Event sent;
  matrix.put({next, 0, column}, {std::span(mine).subspan(columns - 1), column}, {.event = &sent});

  sent.wait();
  matrix.collective_fence();
  require(std::ranges::equal(matrix.local(), std::vector<double>{3, 0, 0, 6, 0, 0}),
          "the last column has become the first");
  matrix.free();
}

void describe_layouts() {
  double grid[16][16][16];
  auto column = weft::Layout::strided(16, sizeof(double), sizeof grid[0][0]);
  auto box = weft::Layout::strided({{4, sizeof grid[0]}, {4, sizeof grid[0][0]}}, 4 * sizeof(double));

  struct Particle {
    double position[3];
    double charge;
    int id;
  };
  auto without_charge = weft::Layout::indexed(
      {{offsetof(Particle, position), 3 * sizeof(double)}, {offsetof(Particle, id), sizeof(int)}});
  auto moved = without_charge.with_extent(sizeof(Particle)).repeated(1000);

  grid[0][15][0] = 1;
  grid[3][3][3] = 2;
  const auto last_of = [&](const weft::Layout& layout) {
    double last = 0;
    layout.pack(grid, std::as_writable_bytes(std::span(&last, 1)), layout.size_bytes() - sizeof last);
    return last;
  };
  require(last_of(column) == 1 && last_of(box) == 2, "the column and the box end where they should");
  require(moved.size_bytes() == 28'000 && moved.extent_bytes() == 40'000, "the particles have no charge");
}

void average_in_every_style(const weft::Team& team) {
  std::vector<float> gradients(4, 2.0F * static_cast<float>(team.rank().value));
  std::array<int, 1> steps{team.rank().value + 1};
  std::array<int, 1> samples{10};
  const std::vector many_small_ones{weft::Collective::allreduce(steps, steps, weft::Op::kSum),
                                    weft::Collective::allreduce(samples, samples, weft::Op::kSum)};

  const auto average = weft::Collective::allreduce(gradients, gradients, weft::Average());

  team.run(average);  // blocking

  weft::Event done;
  team.start(average, done);  // non-blocking
  done.wait();

  const weft::PersistentCollective step = team.prepare(average);
  step.start(done);  // any number of times
  done.wait();

  team.run_together(many_small_ones);  // those of a kind share one exchange

  require(gradients.back() == 1 && steps[0] == 3 && samples[0] == 20, "the average and the sums are right");
}

void reduce_in_a_window(const weft::Team& team) {
  const std::size_t count = 100;

  const auto window = weft::Window<float>::allocate(team, count);
  const std::span<float> data = window.local();
  std::ranges::fill(data, 1.0F);
  team.barrier();  // with Sync::kNone, a rank's buffer may be read before that rank has entered
  const auto sum = weft::Collective::allreduce(data, data, weft::Op::kSum);
  team.run(sum.in(window).with({weft::Sync::kNone, weft::Sync::kAll}));

  require(data.front() == 2 && data.back() == 2, "the window holds the sum");
  window.free();
}

void reduce_among_images(const weft::Team& team) {
  const int local_count = 2;
  std::array<std::array<int, 1>, local_count> values{{{1}, {2}}};
  const std::vector calls_by_image{weft::Collective::allreduce(values[0], values[0], weft::Op::kSum),
                                   weft::Collective::allreduce(values[1], values[1], weft::Op::kSum)};

  const weft::ImageTeam images(team, local_count);
  images.run(calls_by_image);  // one call for all local images

  weft::Event done;
  for (int index = 0; index < local_count; ++index) {
    images.image(index).start(calls_by_image[index], done);  // or each image for itself
  }
  done.wait();

  require(values[0][0] == 24 && values[1][0] == 24, "all four images were summed twice");
}

void cross_over_from_mpi(int rank) {
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comm);
  double* memory = nullptr;
  MPI_Win win = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof(double), sizeof(double), MPI_INFO_NULL, comm, &memory, &win);

  weft::Runtime runtime;
  weft::Team team = weft::team_of(runtime, comm);
  weft::Window<double> window = weft::window_of<double>(runtime, win);

  require(team.rank().value == 1 - rank && window.local().data() == memory, "they are MPI's");
  MPI_Win_free(&win);
  MPI_Comm_free(&comm);
}

void print_counters() {
  weft::Runtime runtime({.counters = true});
  runtime.world().barrier();
  for (const weft::Counter& counter : weft::counters(runtime.world())) {
    std::cout << counter.peer.value << ' ' << counter.protocol << ' ' << counter.operations << '\n';
  }
}

}  // namespace

int main() {
  MPI_Init(nullptr, nullptr);
  {
    weft::Runtime runtime;
    const weft::Team& world = runtime.world();
    take_tickets();
    name_handlers(runtime);
    negotiate_a_payload(runtime);
    receive_a_column(runtime);
    put_with_a_signal(world.rank().value);
    put_a_column(world);
    describe_layouts();
    average_in_every_style(world);
    reduce_in_a_window(world);
    reduce_among_images(world);
    cross_over_from_mpi(world.rank().value);
    print_counters();
  }
  MPI_Finalize();
}
