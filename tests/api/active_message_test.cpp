#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <numeric>
#include <vector>

#include "tests/api/messages.h"
#include "tests/api/windows.h"

namespace weft::test {
namespace {

using ActiveMessages = WithMessages<World>;
// These keep payloads in send_memory(), and destinations in receive_memory().
using Payloads = WithMessages<World>;

Memory memory_to_land_in() {
  return any_rank_uses_a_gpu() ? Memory::kRegistered : Memory::kAllocated;
}

std::string text_in(const Arena& arena, std::size_t offset, std::size_t size_bytes) {
  const std::vector<char> letters = arena.read<char>(offset, size_bytes);
  return {letters.begin(), letters.end()};
}

TEST_F(ActiveMessages, EveryRankGetsItsOwnTickets) {
  std::int64_t next_ticket = 0;
  std::optional<std::int64_t> ticket;
  auto grant = runtime.on_reply("queue.grant", [&](ReplyToken, std::int64_t first) { ticket = first; });
  auto take = runtime.on_request("queue.take", [&](RequestToken token, std::int32_t count) {
    std::move(token).reply(grant, std::exchange(next_ticket, next_ticket + count));
  });
  runtime.world().barrier();

  take.send(Rank{0}, 16);
  runtime.wait_until([&] { return ticket.has_value(); });
  runtime.world().barrier();
  EXPECT_EQ(*ticket % 16, 0);
  EXPECT_EQ(next_ticket, rank == 0 ? 16 * size : 0);
}

TEST_F(ActiveMessages, TypedArgumentsArriveWhole) {
  struct Point {
    double x;
    char label;
  };
  using Rest = std::array<std::uint8_t, 105>;  // up to the limit
  Rest rest;
  std::iota(rest.begin(), rest.end(), 1);
  int calls = 0;
  auto take = runtime.on_request(
      "take", [&, moves_only = std::make_unique<int>()](RequestToken, bool flag, const Point& point,
                                                        std::int16_t small, float real, Rest bytes) {
        EXPECT_TRUE(flag && point.x == 0.25 && point.label == 'p' && small == -3 && real == 1.5F);
        EXPECT_EQ(bytes, rest);
        ++calls;
      });
  team.barrier();
  take.send(next, true, {0.25, 'p'}, -3, 1.5F, rest);
  settle();
  EXPECT_EQ(calls, 1);
}

TEST_F(ActiveMessages, HandlersAtFixedIndexesTakeUpTo16Integers) {
  const Library table(runtime, "table");
  std::vector<std::int64_t> values(Integers::kMaxCount);
  std::iota(values.begin(), values.end(), INT64_MIN);
  std::vector<RequestHandler<Medium, Integers>> handlers;
  std::vector<std::size_t> counts;
  for (std::uint32_t count = 0; count <= Integers::kMaxCount; ++count) {
    const auto take = [&](RequestToken, Medium payload, const Integers& integers) {
      EXPECT_TRUE(std::equal(integers.begin(), integers.end(), values.begin()));
      EXPECT_EQ(payload.as<std::int64_t>().back(), values.back());
      counts.push_back(integers.size());
    };
    handlers.push_back(table.on_request(HandlerName(count, "take").with_integers(count), take));
  }
  team.barrier();
  std::vector<std::size_t> expected;
  for (std::size_t count = 0; count < handlers.size(); ++count) {
    handlers[count].send(next, Medium(values), Integers(std::span(values).first(count)));
    expected.push_back(count);
  }
  table.declare_request<Medium, std::int64_t>({1, "take"}).send(next, Medium(values), values[0]);
  expected.push_back(1);
  settle();
  EXPECT_EQ(counts, expected);
}

TEST_F(ActiveMessages, LibrariesShareNeitherNamesNorIndexes) {
  std::string calls;
  std::vector<RequestHandler<>> handlers;
  for (const char* name : {"a", "b", ""}) {
    const Library library(runtime, name);
    handlers.push_back(library.on_request("same", [&, name](RequestToken) { calls += concat(name, "n "); }));
    handlers.push_back(
        library.on_request({7, "same"}, [&, name](RequestToken) { calls += concat(name, "7 "); }));
  }
  team.barrier();
  for (const RequestHandler<>& handler : handlers) {
    handler.send(next);
  }
  settle();
  EXPECT_EQ(calls, "an a7 bn b7 n 7 ");
}

TEST_F(ActiveMessages, ATokenTellsItsSourceInTheTeamAndWhatWasCalled) {
  const Team reversed = team.split(0, -rank);
  const auto window = Window<char>::allocate(team, 8);
  const auto describe = [](const Token& token) {
    return concat(token.name(), token.is_request(), static_cast<int>(token.kind()), token.source().value,
                  token.is_neighbour());
  };
  std::vector<std::string> requests;
  std::vector<std::string> replies;
  auto answer = runtime.on_reply("answer", [&](ReplyToken token) { replies.push_back(describe(token)); });
  auto ask = runtime.on_request("ask", [&](RequestToken token, Payload) {
    requests.push_back(describe(token));
    std::move(token).reply(answer);
  });
  team.barrier();
  const Rank target{size - 1 - next.value};
  ask.send({reversed, target}, Medium("text"));
  ask.send({reversed, target}, Long("text", {window}));
  settle();

  const std::string source = concat(size - 1 - previous.value, team.is_neighbour(previous));
  EXPECT_EQ(requests, std::vector({"ask11" + source, "ask12" + source}));
  EXPECT_EQ(replies, std::vector(2, concat("answer00", target.value, team.is_neighbour(next))));
}

TEST_F(Payloads, MediumPayloadsArriveAlignedInRequestsAndReplies) {
  const auto check = [](const Medium& payload, std::uint8_t seed) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(payload.bytes().data()) % 8 * payload.size_bytes(), 0U);
    EXPECT_EQ(text_of(payload), pattern(payload.size_bytes(), seed));
  };
  std::vector<std::size_t> echoed;
  auto back = runtime.on_reply("back", [&](ReplyToken, Medium payload, std::uint8_t seed) {
    check(payload, seed);
    echoed.push_back(payload.size_bytes());
  });
  auto echo = runtime.on_request("echo", [&](RequestToken token, Medium payload, std::uint8_t seed) {
    check(payload, seed);
    std::move(token).reply(back, Medium(text_to_send(text_of(payload))), seed);
  });
  team.barrier();
  std::vector<std::size_t> sizes(repeats(70));
  std::iota(sizes.begin(), sizes.end(), 0);
  sizes.insert(sizes.end(), repeats(40), limits.max_medium_bytes);
  std::deque<Placed<char>> sources;
  Event freed;
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    const Placed<char>& source = sources.emplace_back(text_to_send(pattern(sizes[index], index)));
    echo.send(next, index % 2 == 0 ? Medium(source) : Medium(source, freed),
              static_cast<std::uint8_t>(index));
    if (index % 2 == 0) {
      spoil(source);
    }
  }
  freed.wait();
  settle();
  EXPECT_EQ(echoed, sizes);
}

TEST_F(Payloads, LongPayloadsLandBeforeTheirHandlersWhichKeepTheirOrder) {
  const std::vector<std::size_t> sizes{kLargePayloadBytes,          0, limits.max_eager_long_bytes + 1, 5,
                                       limits.max_eager_long_bytes, 1};
  constexpr std::size_t kReplies = 2 * kLargePayloadBytes;
  const Arena arena(team.split(0, -rank), memory_to_land_in(), 2 * kReplies);
  const Window<std::byte> window = arena.window();
  const auto check = [&](const Long& payload, std::size_t offset, std::size_t seed) {
    EXPECT_EQ(payload.bytes().data(), window.local().data() + offset);
    EXPECT_TRUE(text_in(arena, offset, payload.size_bytes()) == pattern(payload.size_bytes(), seed));
  };
  std::vector<std::size_t> echoed;
  auto back = runtime.on_reply("back", [&](ReplyToken, Long payload, std::size_t offset) {
    check(payload, kReplies + offset, offset);
    echoed.push_back(payload.size_bytes());
  });
  Event replied;
  auto echo =
      runtime.on_request("echo", [&](RequestToken token, Long payload, std::size_t offset, bool with_event) {
        check(payload, offset, offset);
        if (with_event) {
          std::move(token).reply(back, Long(payload.bytes(), {window, kReplies + offset}, replied), offset);
          return;
        }
        const Placed copy = text_to_send(pattern(payload.size_bytes(), offset));
        std::move(token).reply(back, Long(copy, {window, kReplies + offset}), offset);
        spoil(copy);
      });
  team.barrier();

  for (const bool with_event : {false, true}) {
    Event freed;
    std::deque<Placed<char>> payloads;
    std::size_t offset = with_event ? 4 : 3;
    for (const std::size_t size_bytes : sizes) {
      const Placed<char>& payload = payloads.emplace_back(text_to_send(pattern(size_bytes, offset)));
      echo.send(next, with_event ? Long(payload, {window, offset}, freed) : Long(payload, {window, offset}),
                offset, with_event);
      if (!with_event) {
        spoil(payload);
      }
      offset += size_bytes;
    }
    freed.wait();
    payloads.clear();
    settle();
    replied.wait();
    EXPECT_EQ(std::exchange(echoed, {}), sizes);
    team.barrier();
  }
}

TEST_F(Payloads, OneEventFreesAGroupOfPayloads) {
  constexpr int kCount = 100;  // more than a ring holds
  const std::size_t size_bytes = limits.max_medium_bytes;
  int arrived = 0;
  auto take = runtime.on_request("take", [&](RequestToken, Medium payload) {
    EXPECT_TRUE(text_of(payload) == pattern(payload.size_bytes(), 1));
    ++arrived;
  });
  team.barrier();
  const Placed payload = text_to_send(pattern(size_bytes, 1));
  Event freed;
  for (int index = 0; index < kCount; ++index) {
    take.send(next, Medium(payload, freed));
  }
  freed.wait();
  spoil(payload);
  settle();
  EXPECT_EQ(arrived, kCount);
}

TEST_F(Payloads, AnImmediateCallSendsNothingWhenResourcesAreShort) {
  int arrived = 0;
  auto take =
      runtime.on_request("take", [&](RequestToken, Medium, int index) { EXPECT_EQ(index, arrived++); });
  const Rank self = team.rank();
  const Placed text = text_to_send("text");
  int sent = 0;
  while (take.try_send(self, Medium(text), sent)) {
    ASSERT_LE(++sent, limits.max_requests_in_flight);
  }
  EXPECT_EQ(arrived, 0);
  runtime.drain();
  EXPECT_EQ(arrived, sent);
  for (; sent < arrived + limits.max_requests_in_flight; ++sent) {
    auto message = take.try_prepare(self, {8, 8});
    if (!message) {
      break;
    }
    message.commit(0, sent);
  }
  EXPECT_GT(sent, arrived);
  EXPECT_FALSE(take.try_prepare(self, {8, 8}));
  runtime.drain();
  EXPECT_EQ(arrived, sent);
}

TEST_F(ActiveMessages, DeferredWorkFollowsItsHandlerAndMaySend) {
  constexpr int kLaps = 20;
  bool in_handler = false;
  int visits = 0;
  RequestHandler<int> hop;
  auto pause = runtime.on_reply("pause", [&](ReplyToken token, int left) {
    token.defer([&, left = std::make_unique<int>(left)] {
      EXPECT_FALSE(in_handler);
      hop.send(next, *left - 1);
    });
  });
  hop = runtime.on_request("hop", [&](RequestToken token, int left) {
    EXPECT_FALSE(std::exchange(in_handler, true));
    token.defer([&] { visits += in_handler ? 0 : 1; });
    if (left > 1 && !token.try_reply(pause, left)) {
      std::move(token).reply(pause, left);
    }
    in_handler = false;
  });
  team.barrier();
  hop.send(next, kLaps);
  settle();
  EXPECT_EQ(visits, kLaps);
}

TEST_F(ActiveMessages, AHandlerMayRemoveItselfAndItsNameIsThenFree) {
  std::string calls;
  RequestHandler<> once;
  for (const char* text : {"first, and too long to be kept in place ", "second"}) {
    once = runtime.on_request("once", [&, kept = std::string(text)](RequestToken) {
      once = {};
      calls += kept;
    });
    once.send(team.rank());
    runtime.drain();
  }
  EXPECT_EQ(calls, "first, and too long to be kept in place second");
}

TEST_F(ActiveMessages, PreparedMessagesSendWhatIsCommitted) {
  const auto fill = [](auto& message, std::size_t size_bytes) {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(message.buffer().data()) % 8, 0U);
    ASSERT_GE(message.buffer().size(), size_bytes);
    std::copy_n(bytes_of_text(pattern(size_bytes, size_bytes)).begin(), size_bytes, message.buffer().begin());
  };
  std::vector<std::size_t> echoed;
  auto back = runtime.on_reply("back", [&](ReplyToken, Medium payload, std::size_t size_bytes) {
    EXPECT_TRUE(text_of(payload) == pattern(size_bytes, size_bytes));
    echoed.push_back(size_bytes);
  });
  auto echo = runtime.on_request("echo", [&](RequestToken token, Medium payload, std::size_t size_bytes) {
    EXPECT_TRUE(text_of(payload) == pattern(size_bytes, size_bytes));
    auto reply = token.prepare_reply(back, {size_bytes, SIZE_MAX});
    fill(reply, size_bytes);
    reply.commit(size_bytes, size_bytes);
  });
  team.barrier();

  std::vector<std::size_t> sizes;
  std::vector<std::byte> own(2 * limits.max_medium_bytes);
  Event freed;
  for (int round = 0; round < 60; ++round) {
    const std::size_t size_bytes =
        sizes.emplace_back(std::array<std::size_t, 5>{0, 7, 33, 1000, limits.max_medium_bytes}[round % 5]);
    EXPECT_TRUE(echo.prepare(next, {0, 100}));  // and dropped
    auto message =
        echo.prepare(next, {size_bytes, own.size(), round % 3 == 0 ? own.data() : nullptr, &freed});
    EXPECT_LE(message.buffer().size(), limits.max_medium_bytes);
    EXPECT_EQ(message.buffer().data() == own.data(), round % 3 == 0);
    fill(message, size_bytes);
    message.commit(size_bytes, size_bytes);
    freed.wait();
  }
  settle();
  EXPECT_EQ(echoed, sizes);
}

TEST_F(Payloads, APreparedLongPayloadLandsInTheWindow) {
  const Arena arena(team, memory_to_land_in(), 4 * kLargePayloadBytes);
  const Window<char> window = arena.window<char>();
  int arrived = 0;
  auto put = runtime.on_request("put", [&](RequestToken, Long payload, char letter, std::size_t size_bytes) {
    const std::size_t offset = arrived++ * kLargePayloadBytes;
    EXPECT_EQ(payload.as<char>().data(), &window.local()[offset]);
    EXPECT_EQ(payload.size_bytes(), size_bytes);
    EXPECT_TRUE(text_in(arena, offset, size_bytes) == std::string(size_bytes, letter));
  });
  team.barrier();
  const Placed own = text_to_send(std::string(kLargePayloadBytes, 'x'));
  char letter = 'a';
  for (const Room& room : {Room{10, 100}, Room{own.size(), own.size()}, Room{1, own.size(), own.data()},
                           Room{1, 50, own.data()}}) {
    auto message = put.prepare(next, room);
    EXPECT_EQ(message.buffer().size(), room.most_bytes);
    if (room.own != nullptr) {
      own.write(std::vector(room.most_bytes, letter));
    } else {
      std::memset(message.buffer().data(), letter, room.most_bytes);
    }
    message.commit(room.most_bytes - 1, {window, (letter - 'a') * kLargePayloadBytes}, letter,
                   room.most_bytes - 1);
    ++letter;
  }
  settle();
  EXPECT_EQ(arrived, 4);
}

// The payload is written once if the handler finds it where the sender wrote it.
TEST_F(ActiveMessages, APreparedPayloadIsWrittenStraightIntoTheQueue) {
  const char* service_thread = std::getenv("WEFT_SERVICE_THREAD");
  if (service_thread == nullptr || std::string_view(service_thread) != "off") {
    GTEST_SKIP() << "a service thread that gets to the message first keeps a copy for the handler";
  }
  const std::byte* seen = nullptr;
  auto take =
      runtime.on_request("take", [&](RequestToken, Medium payload) { seen = payload.bytes().data(); });
  auto message = take.prepare(team.rank(), {1000, 1000});
  const std::byte* written = message.buffer().data();
  message.commit(1000);
  runtime.drain();
  // A rank may map its own queue a second time, in whole pages.
  EXPECT_EQ((reinterpret_cast<std::uintptr_t>(seen) - reinterpret_cast<std::uintptr_t>(written)) % 4096, 0U);
}

TEST_F(Payloads, ARendezvousGoesWhereItsHandlerSaysAndTellsBothEnds) {
  constexpr std::size_t kBlocks = 20'000;
  const Layout odd_words = Layout::strided(kBlocks, 4, 8);
  std::vector<std::int32_t> numbers(2 * kBlocks);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Placed source = to_send(numbers);
  const Placed scatter_to = to_receive(std::vector<std::int32_t>(2 * kBlocks, -1));
  const Placed gather_to = to_receive(std::vector<std::int32_t>(kBlocks + 1, -1));
  std::string ends;
  const auto note = [&](char end) {
    return [&, end](const Error* failure) { ends += failure == nullptr ? end : '!'; };
  };
  auto send = runtime.on_request("send", [&](RequestToken, Incoming incoming, bool scatters) {
    EXPECT_TRUE(incoming.size_bytes() == 4 * kBlocks || incoming.size_bytes() == 0);
    if (scatters) {
      incoming.accept(scatter_to.data() + 1, odd_words, note('t'));
    } else {
      incoming.accept(gather_to, note('t'));
    }
  });
  team.barrier();
  send.send(next, Rendezvous(std::span(source).first(kBlocks), note('o')), true);
  send.send(next, Rendezvous(source.data() + 1, odd_words, note('o')), false);
  send.send(next, Rendezvous({nullptr, 0}), false);
  runtime.wait_until([&] { return ends.size() == 5; });
  settle();

  std::sort(ends.begin(), ends.end());
  EXPECT_EQ(ends, "oottt");
  const std::vector<std::int32_t> scattered = scatter_to.read();
  const std::vector<std::int32_t> gathered = gather_to.read();
  for (std::int32_t index = 0; index < static_cast<std::int32_t>(kBlocks); ++index) {
    ASSERT_TRUE(scattered[2 * index] == -1 && scattered[2 * index + 1] == index) << index;
    ASSERT_EQ(gathered[index], 2 * index + 1);
  }
  EXPECT_EQ(gathered.back(), -1);
}

TEST_F(Payloads, ATargetMayPutOffMoreChoicesThanThereAreCredits) {
  const std::size_t count = static_cast<std::size_t>(limits.max_requests_in_flight) + 10;
  std::vector<Incoming> waiting;
  auto send = runtime.on_request(
      "send", [&](RequestToken, Incoming incoming) { waiting.push_back(std::move(incoming)); });
  team.barrier();
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 100);
  const Placed source = to_send(numbers);
  Event freed;
  for (std::size_t index = 0; index < count; ++index) {
    send.send(next, Rendezvous(std::span(source).subspan(index, 1), freed));
  }
  runtime.drain();
  EXPECT_EQ(freed.pending(), count);
  team.barrier();

  const Placed destination = to_receive(std::vector<std::int64_t>(count));
  Event landed;
  for (std::size_t index = count; index-- > 0;) {
    waiting.at(index).accept(std::span(destination).subspan(index), landed);
  }
  landed.wait();
  freed.wait();
  EXPECT_EQ(destination.read(), numbers);
}

using ThreadedActiveMessages = WithMessages<ThreadedWorld>;

TEST_F(ThreadedActiveMessages, ThreadsRegisterSendPrepareAndWaitAtOnce) {
  constexpr int kThreads = 3;
  constexpr int kRounds = 150;
  std::array<int, kThreads> arrived{};
  std::array<int, kThreads> answered{};
  std::atomic<int> running = 0;
  auto answer = runtime.on_reply("answer", [&](ReplyToken, int thread) { ++answered[thread]; });
  auto ask = runtime.on_request("ask", [&](RequestToken token, Medium payload, int thread) {
    EXPECT_EQ(running++, 0);
    EXPECT_EQ(payload.as<int>()[0], arrived[thread]++);
    std::move(token).reply(answer, thread);
    --running;
  });
  team.barrier();
  on_threads(kThreads, [&](int thread) {
    for (int round = 0; round < kRounds; ++round) {
      const auto own = runtime.on_request(concat("own ", thread), [](RequestToken) {});
      if (round % 2 == 0) {
        ask.send(next, Medium({&round, sizeof(round)}), thread);
      } else {
        auto message = ask.prepare(next, {sizeof(round), 100});
        std::memcpy(message.buffer().data(), &round, sizeof(round));
        message.commit(sizeof(round), thread);
      }
    }
    runtime.wait_until([&] { return answered[thread] == kRounds; });
  });
  settle();
  EXPECT_EQ(arrived, answered);
}

}  // namespace
}  // namespace weft::test
