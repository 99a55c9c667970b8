// What the proxy moves, and in which order.

#include "host/observe/recorder.h"
#include "host/proxy/wire.h"
#include "host/rma/atomics.h"
#include "tests/host/proxy/proxied.h"
#include "tests/support/pattern.h"

namespace weft::test {
namespace {

using abi::Atomic;
using abi::Number;
using proxy::AtomicDetail;

constexpr std::array kWindows{kGpuWindow, kHostWindow};

std::span<std::byte> writable(std::string& text) {
  return std::as_writable_bytes(std::span(text));
}

FakeGpu::Request add_one(int rank, std::uint32_t window, std::uint64_t offset, bool fetches) {
  return {abi::Kind::kAtomic,
          rank,
          window,
          offset,
          1,
          0,
          AtomicDetail::of(Atomic::kAdd, Number::kBits64),
          fetches};
}

// Puts `data` in pieces of all sizes, and gets it back in both ways.
void put_and_get_back(FakeGpu& gpu, int target, std::uint32_t window, std::size_t offset,
                      const std::string& data, std::mt19937_64& random) {
  for (std::size_t done = 0; done < data.size();) {
    const std::size_t most_bytes = std::array<std::size_t, 3>{8, 100, 3000}[random() % 3];
    const Bytes piece =
        bytes_of_text(data).subspan(done, std::min(data.size() - done, 1 + random() % most_bytes));
    std::uint64_t value = 0;
    if (piece.size() <= sizeof(value)) {
      std::memcpy(&value, piece.data(), piece.size());
      gpu.put_value(target, window, offset + done, value, static_cast<std::uint8_t>(piece.size()));
    } else {
      gpu.put(target, window, offset + done, piece);
    }
    done += piece.size();
  }
  gpu.fence();

  std::string copied(data.size(), '\0');
  gpu.get(target, window, offset, writable(copied));
  EXPECT_TRUE(copied == data);

  std::string written(data.size(), '\0');
  const bool blocks = random() % 2 == 0;
  gpu.send({abi::Kind::kGetTo, target, window, offset, data.size(),
            std::bit_cast<std::uint64_t>(written.data()), 0, blocks});
  if (!blocks) {
    gpu.quiet();
  }
  EXPECT_TRUE(written == data);

  const auto size_bytes = static_cast<std::uint8_t>(1 + random() % 8);
  std::uint64_t front = 0;
  std::memcpy(&front, data.data(), size_bytes);
  EXPECT_EQ(gpu.send({abi::Kind::kGetValue, target, window, offset, 0, 0, size_bytes, true}), front);
}

void flood(Member& rank, std::size_t cell_count) {
  constexpr int kThreads = 2;
  constexpr std::size_t kShareBytes = 6001;
  constexpr std::size_t kCounterOffset = kRegionBytes - 8;
  constexpr int kAdds = 10;
  Proxied self(rank, {.cell_count = cell_count});
  const auto data_of = [](int writer, int target, std::uint32_t window) {
    return pattern(kShareBytes, static_cast<std::uint64_t>(writer * 100 + target * 10) + window);
  };

  self.run_kernel(kThreads, [&](int thread) {
    const int writer = rank.rank() * kThreads + thread;
    std::mt19937_64 random(rank.seed() * 100 + static_cast<std::uint64_t>(writer));
    for (int target = 0; target < rank.size(); ++target) {
      for (const std::uint32_t window : kWindows) {
        put_and_get_back(self.gpu, target, window, writer * kShareBytes, data_of(writer, target, window),
                         random);
        for (int add = 0; add < kAdds; ++add) {
          self.gpu.send(add_one(target, window, kCounterOffset, false));
        }
      }
    }
  });
  ASSERT_TRUE(succeeds(self.member->leave()));

  for (const std::uint32_t window : kWindows) {
    std::string expected;
    for (int writer = 0; writer < rank.size() * kThreads; ++writer) {
      expected += data_of(writer, rank.rank(), window);
    }
    expected.resize(kCounterOffset);
    EXPECT_TRUE(text_of(self.region(window)).substr(0, kCounterOffset) == expected);
    EXPECT_EQ(self.word(window, kCounterOffset), rank.size() * kThreads * kAdds);
  }
}

TEST(Proxy, FloodOfSmallQueuesLosesNothing) {
  std::uint64_t seed = 0;
  for (const Network network : {Network::kSharedMemory, Network::kTest}) {
    for (const std::size_t cell_count : {8, 64}) {
      run_ranks(
          network, 3, [&](Member& rank) { flood(rank, cell_count); }, ++seed);
    }
  }
}

TEST(Proxy, SignalComesAfterItsData) {
  constexpr std::uint64_t kRounds = 20;
  constexpr std::size_t kBytes = 2500;
  run_ranks(Network::kTest, 2, [](Member& rank) {
    Proxied self(rank);
    const int other = 1 - rank.rank();
    self.run_kernel([&] {
      for (std::uint64_t round = 1; round <= kRounds; ++round) {
        const std::size_t offset = round % 2 * kBytes;
        const std::string data = pattern(kBytes, round);
        self.gpu.put(other, kGpuWindow, offset, bytes_of_text(data));
        self.gpu.put(other, kHostWindow, offset, bytes_of_text(data));
        self.gpu.add_to_signal(other, 1, 1);
        ASSERT_TRUE(self.gpu.wait_for_signal(1, round));
        EXPECT_TRUE(text_of(self.on_gpu).substr(offset, kBytes) == data);
        EXPECT_TRUE(text_of(self.on_host).substr(offset, kBytes) == data);
      }
    });
    EXPECT_TRUE(succeeds(self.member->leave()));
  });
}

// The first put is by itself, so that the credit runs out between a value and its signal.
TEST(Proxy, AValueAndItsSignalInOneRequestTakeEffectOnce) {
  constexpr std::uint32_t kPuts = 300;
  constexpr std::uint64_t kAddend = abi::kValid + 1;
  run_ranks(Network::kSharedMemory, 1, [&](Member& rank) {
    Proxied self(rank, {.cell_count = 512});
    self.gpu.put_value(0, kGpuWindow, kRegionBytes - 8, 1);
    for (std::uint32_t put = 0; put < kPuts; ++put) {
      self.gpu.put_value_and_add(0, kGpuWindow, put * sizeof(put), ~put, 3, kAddend);
    }
    self.run_kernel([&] { self.gpu.quiet(); });
    EXPECT_EQ(self.gpu.signal(3), kPuts * kAddend);
    for (std::uint32_t put = 0; put <= kPuts; ++put) {
      const Bytes place = Bytes(self.on_gpu).subspan(put * sizeof(put));
      EXPECT_EQ(read_as<std::uint32_t>(place), put == kPuts ? 0 : ~put);
    }
    EXPECT_TRUE(succeeds(self.member->leave()));
  });
}

// This thread holds the lane while it writes the requests, so they all travel in one batch.
TEST(Proxy, FenceOrdersTheGpusWorkAndTheCpus) {
  constexpr std::uint64_t kPuts = 12;
  run_ranks(Network::kSharedMemory, 1, [&](Member& rank) {
    Proxied self(rank, {.cell_count = 64});
    const Recorder& recorder = rank.lane().observer().turn_on();
    self.gpu.hold_executor(true);
    for (std::uint64_t value = 1; value <= kPuts; ++value) {
      self.gpu.put_value(0, kGpuWindow, 0, value);
      self.gpu.fence();
    }
    self.gpu.put_value(0, kHostWindow, 0, 7);
    rank.progress_until([&] { return proxy::load_acquire(self.gpu.board().published) == kPuts; });
    EXPECT_EQ(self.word(kHostWindow, 0), 0);

    self.gpu.hold_executor(false);
    EXPECT_TRUE(succeeds(self.member->leave()));
    EXPECT_EQ(self.word(kGpuWindow, 0), kPuts);
    EXPECT_EQ(self.word(kHostWindow, 0), 7);
    const auto count = [&](Protocol protocol) {
      return recorder.tallies().at(0)[static_cast<std::size_t>(protocol)].operations;
    };
    EXPECT_EQ(count(Protocol::kKernelRequest), 2 * kPuts + 1);
    EXPECT_EQ(count(Protocol::kKernelBatch), 1);
  });
}

TEST(Proxy, StalledTargetHoldsUpTheKernelOnceItsCreditIsSpent) {
  constexpr std::uint64_t kCells = 512;
  constexpr std::uint64_t kCreditPuts = 4 * kKiB / (sizeof(proxy::Record) + 8);
  run_ranks(Network::kSharedMemory, 1, [&](Member& rank) {
    Proxied self(rank, {.cell_count = kCells});
    self.gpu.hold_executor(true);
    for (std::uint64_t index = 0; index < kCells; ++index) {
      self.gpu.put_value(0, kGpuWindow, 8 * index, ~index);
    }
    while (rank.lane().progress()) {
    }
    EXPECT_EQ(proxy::load_acquire(self.gpu.board().freed), kCreditPuts);

    self.gpu.hold_executor(false);
    EXPECT_TRUE(succeeds(self.member->leave()));
    for (std::uint64_t index = 0; index < kCells; ++index) {
      ASSERT_EQ(self.word(kGpuWindow, 8 * index), ~index);
    }
  });
}

void check_atomics(FakeGpu& gpu, std::uint32_t window, Number number, std::mt19937_64& random) {
  const std::uint64_t offset = 8 * static_cast<std::uint64_t>(number);
  const bool is_integer = number <= Number::kBits64;
  std::uint64_t expected = 0;
  for (int step = 0; step < 28; ++step) {
    const auto operation = is_integer ? static_cast<Atomic>(step % 7) : Atomic::kAdd;
    const std::uint8_t detail = AtomicDetail::of(operation, number);
    const std::array<std::uint64_t, 4> operands{random() >> 32, random(), std::bit_cast<std::uint32_t>(1.5F),
                                                std::bit_cast<std::uint64_t>(0.25)};
    const std::uint64_t operand = operands.at(static_cast<std::size_t>(number));
    const std::uint64_t compared = step % 2 == 0 ? expected : expected ^ 1;
    const bool fetches = step >= 14;
    const std::uint64_t old =
        gpu.send({abi::Kind::kAtomic, 0, window, offset, operand, compared, detail, fetches});
    EXPECT_EQ(old, fetches ? expected : 0) << "step " << step << " in window " << window;
    expected = atomic_result(detail, expected, operand, compared);
  }
}

TEST(Proxy, AtomicsOfOneThreadTakeEffectInOrder) {
  run_ranks(Network::kTest, 1, [](Member& rank) {
    Proxied self(rank);
    self.run_kernel(4, [&](int thread) {
      std::mt19937_64 random(rank.seed());
      for (const std::uint32_t window : kWindows) {
        check_atomics(self.gpu, window, static_cast<Number>(thread), random);
      }
    });
    EXPECT_TRUE(succeeds(self.member->leave()));
  });
}

TEST(Proxy, AtomicsOnTheHostCombineWithTheWindows) {
  constexpr std::uint64_t kAdds = 200;
  run_ranks(Network::kSharedMemory, 1, [](Member& rank) {
    Proxied self(rank, {.cell_count = 64});
    rma::Control& control = self.window->control();
    const rma::Effect add{rma::Action::kAccumulate, {.reduction = {ElementType::kUint64, Operator::kSum}}};
    const std::uint64_t one = 1;
    self.run_kernel([&] {
      for (std::uint64_t count = 0; count < kAdds; ++count) {
        self.gpu.send(add_one(0, kHostWindow, 0, false));
        rma::apply_atomically(control, add, Buffer{self.on_host.data(), 8}, {0, 8, bytes_of(one).data()});
      }
    });
    EXPECT_TRUE(succeeds(self.member->leave()));
    EXPECT_EQ(self.word(kHostWindow, 0), 2 * kAdds);
  });
}

using OnMessage = std::function<void(std::uint64_t argument, Bytes payload)>;

// Collective. Gives the handler's number for kernels.
std::uint32_t add_handler(Proxied& self, OnMessage on_message) {
  const auto run = [](void* state, std::uint64_t, const std::byte* arguments, const std::byte* payload,
                      std::size_t payload_bytes) {
    (*static_cast<OnMessage*>(state))(read_as<std::uint64_t>({arguments, 8}), {payload, payload_bytes});
  };
  const am::HandlerKey key = *self.messages.add_handler(
      {.name = "handler", .kinds = am::bit_of(am::Kind::kMedium), .argument_bytes = 8},
      {run, std::make_shared<OnMessage>(std::move(on_message))});
  self.rank.meet();
  return *self.member->add_handler(key, am::Kind::kMedium);
}

void send_message(FakeGpu& gpu, int rank, std::uint32_t handler, std::uint64_t argument,
                  const std::string& payload) {
  std::string cells(text_of(bytes_of(argument)));
  cells.resize(16);
  gpu.send({abi::Kind::kMessage, rank, handler, 0, sizeof(argument), payload.size()},
           bytes_of_text(cells + payload));
}

// The origin's host makes no call, so its service thread has to take the credits.
TEST(Proxy, MessagesFollowFencesAndOutlastTheirCredits) {
  constexpr std::uint64_t kMessages = 5 * Proxied::kMessageCredits;
  run_ranks(Network::kTest, 2, [](Member& rank) {
    Proxied self(rank);
    std::uint64_t handled = 0;
    const std::uint32_t handler = add_handler(self, [&](std::uint64_t index, Bytes payload) {
      EXPECT_EQ(index, handled);
      EXPECT_EQ(self.word(kGpuWindow, 8 * index), index + 1);
      EXPECT_TRUE(text_of(payload) == pattern(40 * index, index));
      if (++handled == kMessages) {
        EXPECT_TRUE(succeeds(self.member->put(0, kGpuWindow, 0, bytes_of_text(pattern(kRegionBytes, 5)))));
        EXPECT_TRUE(succeeds(self.member->notify(0, abi::Change::kSet, 2, 9)));
        EXPECT_TRUE(
            fails_with(self.member->quiet(), Code::kMisuse, "a quiet waits, which a handler must not"));
      }
    });
    if (rank.rank() == 0) {
      self.run_kernel([&] {
        for (std::uint64_t index = 0; index < kMessages; ++index) {
          self.gpu.put_value(1, kGpuWindow, 8 * index, index + 1);
          self.gpu.fence();
          send_message(self.gpu, 1, handler, index, pattern(40 * index, index));
        }
        ASSERT_TRUE(self.gpu.wait_for_signal(2, 9));
        EXPECT_TRUE(text_of(self.on_gpu) == pattern(kRegionBytes, 5));
      });
    }
    EXPECT_TRUE(succeeds(self.member->leave()));
    EXPECT_EQ(handled, rank.rank() == 1 ? kMessages : 0);
  });
}

TEST(Proxy, RankWithNoGpuIsATargetAndReachesKernels) {
  run_ranks(Network::kTest, 2, [](Member& rank) {
    Proxied self(rank, {.has_gpu = rank.rank() == 0});
    const std::string data = pattern(20000, 3);
    if (rank.rank() == 1) {
      EXPECT_TRUE(succeeds(self.member->put(0, kGpuWindow, 3, bytes_of_text(data))));
      EXPECT_TRUE(succeeds(self.member->notify(0, abi::Change::kAdd, 0, 1)));
      EXPECT_TRUE(succeeds(self.member->quiet()));
    }
    rank.meet();
    if (rank.rank() == 0) {
      EXPECT_EQ(self.gpu.signal(0), 1);
      self.run_kernel([&] { self.gpu.put(1, kHostWindow, 5, Bytes(self.on_gpu).subspan(3, data.size())); });
    }
    EXPECT_TRUE(succeeds(self.member->leave()));
    EXPECT_EQ(text_of(self.on_host).substr(5, data.size()) == data, rank.rank() == 1);
  });
}

TEST(Proxy, ImagesOfOneProcessReachEachOther) {
  constexpr int kImages = 3;
  run_ranks(Network::kSharedMemory, 1, [](Member& rank) {
    Proxied self(rank);
    std::array<std::uint64_t, kImages> words{};
    std::vector<std::unique_ptr<FakeGpu>> gpus;
    std::vector<std::unique_ptr<proxy::Member>> images;
    for (int image = 0; image < kImages; ++image) {
      gpus.push_back(std::make_unique<FakeGpu>(8, rank.seed()));
      images.push_back(std::move(*self.service->join(
          {ContextId{5}, image, std::vector(kImages, PeerTable::self()), gpus.back().get()})));
      images.back()->add_window(1, {reinterpret_cast<std::byte*>(&words[image]), 8});
    }
    self.run_kernel(kImages, [&](int image) {
      gpus[image]->put_value((image + 1) % kImages, 1, 0, 10 + image);
      gpus[image]->add_to_signal((image + 1) % kImages, 0, 1);
      EXPECT_TRUE(gpus[image]->wait_for_signal(0, 1));
    });
    EXPECT_EQ(words, (std::array<std::uint64_t, kImages>{12, 10, 11}));
    std::for_each(images.begin(), images.end(), [](const auto& image) { image->start_leaving(); });
    std::for_each(images.begin(), images.end(),
                  [](const auto& image) { EXPECT_TRUE(succeeds(image->leave())); });
  });
}

}  // namespace
}  // namespace weft::test
