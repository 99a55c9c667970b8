#include <algorithm>
#include <vector>

#include "tests/api/messages.h"

namespace weft::test {
namespace {

using enum Error::Kind;

class MessageMisuse : public WithMessages<World> {
 protected:
  // Each rank has sent one message to the next, which fails there. No wait hangs, at either end.
  void expect_at_both_ends(Error::Kind kind, const std::string& message, const std::string& cause) {
    const auto own_words = [](std::string text, int target) {
      const std::size_t mark = text.find('@');
      return mark == std::string::npos ? text : text.replace(mark, 1, concat("rank ", target));
    };
    std::string said;
    for (int count = std::min(size, 2); count > 0; --count) {
      try {
        runtime.wait_until([] { return false; });
      } catch (const Error& failure) {
        EXPECT_EQ(failure.kind(), kind) << failure.what();
        said += concat(failure.what(), '\n');
      }
    }
    const std::string at_origin =
        concat(message, " to rank ", next.value, ": ", own_words(cause, next.value));
    const std::string at_target = concat(" from rank ", previous.value, ": ", own_words(cause, rank));
    EXPECT_NE(said.find("Runtime::wait_until: " + at_origin), std::string::npos) << said;
    EXPECT_TRUE(size == 1 || said.find(at_target) != std::string::npos) << said;
    settle();
  }

  // Runs `misuse` in a handler for a request of this rank's own.
  void in_a_handler(const std::function<void(RequestToken)>& misuse) {
    int calls = 0;
    const auto handler = runtime.on_request("misuse", [&](RequestToken token) {
      misuse(std::move(token));
      ++calls;
    });
    handler.send(team.rank());
    runtime.drain();
    EXPECT_EQ(calls, 1);
  }

  const Library library{runtime, "misuse"};
  int requests = 0;
  int replies = 0;
  const RequestHandler<Medium> request =
      runtime.on_request("request", [this](RequestToken, Medium) { ++requests; });
  const ReplyHandler<Medium> reply = runtime.on_reply("reply", [this](ReplyToken, Medium) { ++replies; });
};

TEST_F(MessageMisuse, AnUnknownHandlerOrAMismatchFailsAtBothEnds) {
  const auto taken =
      library.on_request({3, "take"}, [](RequestToken, Medium, int, double) { ADD_FAILURE(); });
  const std::string place = " at index 3 of library 'misuse'";
  const std::string declared = "@ declares it as a medium request 'take' (int32, float64)" + place;
  team.barrier();

  library.declare_request<>("absent").send(next);
  expect_at_both_ends(kMismatch, "short request 'absent' () of library 'misuse'", "@ has no such handler");
  library.declare_request<int, double>({3, "take"}).send(next, 1, 2.0);
  expect_at_both_ends(kMismatch, "short request 'take' (int32, float64)" + place, declared);
  library.declare_request<Medium, unsigned, double>({3, "take"}).send(next, Medium(""), 1, 2.0);
  expect_at_both_ends(kMismatch, "medium request 'take' (uint32, float64)" + place, declared);
  library.declare_request<Medium, int, double>({3, "give"}).send(next, Medium(""), 1, 2.0);
  expect_at_both_ends(kMismatch, "medium request 'give' (int32, float64)" + place, declared);
  Library(runtime, "").declare_request<Medium, Rank>("reply").send(next, Medium(""), next);
  expect_at_both_ends(kMismatch, "medium request 'reply' (weft::Rank of 4 bytes)",
                      "@ declares it as a medium reply 'reply' ()");
}

TEST_F(MessageMisuse, AReplyToAnUnknownHandlerFails) {
  const auto absent = library.declare_reply<>("absent");
  const auto ask = runtime.on_request("ask", [&](RequestToken token) { std::move(token).reply(absent); });
  ask.send(team.rank());
  EXPECT_TRUE(throws(kMismatch, "short reply 'absent'", [&] { runtime.wait_until([] { return false; }); }));
}

TEST_F(MessageMisuse, AFloodOfFailuresIsSummedUp) {
  const auto absent = library.declare_request<>("absent");
  for (int index = 0; index < 1000; ++index) {
    absent.send(team.rank());
  }
  int unexplained = 1000;
  while (unexplained > 0) {
    try {
      runtime.drain();
      break;
    } catch (const Error& failure) {
      const std::string_view text = failure.what();
      const std::size_t more = text.find("(and ");
      unexplained -= 1 + (more == std::string_view::npos ? 0 : std::stoi(std::string(text.substr(more + 5))));
    }
  }
  EXPECT_EQ(unexplained, 0);
}

TEST_F(MessageMisuse, WhatAHandlerOrItsDeferredWorkThrowsComesOutAsAnError) {
  const auto fail = runtime.on_request("fail", [](RequestToken, bool is_standard) {
    if (is_standard) {
      throw std::length_error("too long");
    }
    throw 7;
  });
  team.barrier();
  fail.send(next, true);
  expect_at_both_ends(kRefused, "short request 'fail' (bool)", "its handler threw: too long");
  fail.send(next, false);
  expect_at_both_ends(kRefused, "short request 'fail' (bool)", "its handler threw something");
  EXPECT_TRUE(throws(kRefused, "Runtime::drain: deferred work or a completion callback threw: late", [&] {
    in_a_handler([](RequestToken token) { token.defer([] { throw std::runtime_error("late"); }); });
  }));
  runtime.drain();
}

TEST_F(MessageMisuse, WhatTheHandlerOfARendezvousThrowsReachesEachEndOnce) {
  const auto fail = runtime.on_request("fail", [](RequestToken, Incoming) { throw std::length_error("no"); });
  team.barrier();
  EXPECT_TRUE(throws(kRefused, "its handler threw: no", [&] { fail.send(next, Rendezvous("text")); }));
  EXPECT_TRUE(size == 1 || throws(kRefused, concat("from rank ", previous.value, ": its handler threw: no"),
                                  [&] { runtime.wait_until([] { return false; }); }));
  settle();
}

TEST_F(MessageMisuse, ARuntimeThatIsNotTheLastThrowsAKnownFailureWhenItFinalizes) {
  Runtime inner;
  const auto refuse = runtime.on_request("refuse", [](RequestToken, Incoming) {});
  Library(inner, "inner").declare_request<>("absent").send(team.rank());
  // Refusals come back in order, so the first is known after this.
  EXPECT_TRUE(throws(kRefused, "undecided", [&] { refuse.send(team.rank(), Rendezvous("text")); }));
  EXPECT_TRUE(throws(kMismatch, "Runtime::finalize: short request 'absent'", [&] { inner.finalize(); }));
}

TEST_F(MessageMisuse, WrongRegistrationsAreErrors) {
  const auto nothing = [](RequestToken) {};
  const auto integers = [](RequestToken, const Integers&) {};
  const auto first = library.on_request({1, "first"}, nothing);
  const auto add = [&](const HandlerName& name, const auto& function) {
    return [&, name] { std::ignore = library.on_request(name, function); };
  };
  EXPECT_TRUE(
      throws(kMisuse, "its index is taken by the short request 'first'", add({1, "second"}, nothing)));
  EXPECT_TRUE(throws(kMisuse, "on_request: cannot register the short request 'reply' (): its name is taken",
                     [&] { std::ignore = runtime.on_request("reply", nothing); }));
  EXPECT_TRUE(throws(kInvalidArgument, "needs a name", add("", nothing)));
  EXPECT_TRUE(throws(kInvalidArgument, "a name of 300 bytes", add(std::string(300, 'n'), nothing)));
  EXPECT_TRUE(throws(kInvalidArgument, "with_integers()", add("uncounted", integers)));
  EXPECT_TRUE(throws(kInvalidArgument, "17 integers", add(HandlerName("many").with_integers(17), integers)));
}

TEST_F(MessageMisuse, WrongSendsAreErrorsAndSendNothing) {
  const auto window = Window<char>::allocate(team, 16);
  const auto alone = Window<char>::allocate(team.split(rank), 16);
  const auto put = runtime.on_request("put", [](RequestToken, Long) { ADD_FAILURE(); });
  const auto pair = library.declare_request<Integers>(HandlerName("pair").with_integers(2));
  const std::string oversized(limits.max_medium_bytes + 1, 'x');
  const std::string eight(8, 'x');
  team.barrier();

  EXPECT_TRUE(throws(kInvalidArgument,
                     concat("RequestHandler::send: a medium payload of ", oversized.size(),
                            " bytes is over the limit of ", limits.max_medium_bytes),
                     [&] { request.send(next, Medium(oversized)); }));
  for (const int outside : {-1, size}) {
    EXPECT_TRUE(throws(kInvalidArgument, concat("no rank ", outside), [&] {
      pair.send(Rank{outside}, {1, 2});
    }));
  }
  EXPECT_TRUE(throws(kInvalidArgument, "of 5 bytes is null", [&] {
    request.send(next, Medium({nullptr, 5}));
  }));
  EXPECT_TRUE(throws(kMismatch, "3 integers were given, and the handler declares 2", [&] {
    pair.send(next, {1, 2, 3});
  }));
  EXPECT_TRUE(throws(kInvalidArgument, "17 integers", [] { Integers(std::vector<std::int64_t>(17)); }));
  EXPECT_TRUE(throws(kMisuse, "the handler is empty", [&] { RequestHandler<>().send(next); }));
  for (const std::size_t offset : {std::size_t{9}, SIZE_MAX - 3}) {
    EXPECT_TRUE(throws(
        kOutOfRange,
        concat("8 bytes at offset ", offset, " lie outside rank ", next.value, "'s region of 16"), [&] {
          put.send(next, Long(eight, {window, offset}));
        }));
  }
  EXPECT_TRUE(size == 1 || throws(kInvalidArgument, "has no part in the window",
                                  [&] { put.send(next, Long(eight, {alone})); }));
  EXPECT_TRUE(
      throws(kMismatch, "8 bytes is no whole number", [&] { Medium(eight).as<std::array<char, 3>>(); }));
  settle();
  EXPECT_EQ(requests, 0);
  EXPECT_EQ(std::count(window.local().begin(), window.local().end(), 0), 16);
}

TEST_F(MessageMisuse, ALongPayloadForAWindowThatHasGoneIsRefused) {
  const auto put = runtime.on_request("put", [](RequestToken, Long) { ADD_FAILURE(); });
  std::vector<char> memory(kLargePayloadBytes);
  std::optional window = Window<char>::register_memory(team, memory);
  if (rank == 1) {
    window.reset();
  }
  team.barrier();
  for (const std::size_t size_bytes : {std::size_t{8}, kLargePayloadBytes}) {
    EXPECT_TRUE(rank > 1 || size == 1 || throws(kOutOfRange, "rank 1 no longer has the window", [&] {
                  if (rank == 0) {
                    put.send(next, Long(std::string(size_bytes, 'x'), {*window}));
                  }
                  runtime.wait_until([] { return false; });
                }));
    settle();
  }
  EXPECT_EQ(std::count(memory.begin(), memory.end(), 'x'), 0);
}

TEST_F(MessageMisuse, ARequestTakesOneReplyAndOnlyWhileItsHandlerRuns) {
  std::optional<RequestToken> kept;
  in_a_handler([&](RequestToken token) {
    EXPECT_TRUE(throws(kInvalidArgument, "RequestToken::reply: a medium payload of 1000000",
                       [&] { std::move(token).reply(reply, Medium(std::string(1'000'000, 'x'))); }));
    const auto reply_through = [&](RequestToken& used) {
      return [&] { std::move(used).reply(reply, Medium("")); };
    };
    const auto through_original = reply_through(token);
    kept = std::move(token);
    reply_through (*kept)();
    EXPECT_TRUE(
        throws(kMisuse, "RequestToken::reply: the handler 'misuse' has already", reply_through(*kept)));
    EXPECT_TRUE(throws(kMisuse, "already replied", through_original));
    EXPECT_TRUE(throws(kMisuse, "already replied", [&] { std::ignore = kept->prepare_reply(reply, {}); }));
  });
  const auto expect_stale = [&] {
    EXPECT_TRUE(throws(kMisuse, "handler has returned", [&] { std::move(*kept).reply(reply, Medium("")); }));
    EXPECT_TRUE(throws(kMisuse, "Token::source", [&] { kept->source(); }));
    EXPECT_TRUE(throws(kMisuse, "Token::defer", [&] { kept->defer([] {}); }));
  };
  expect_stale();
  in_a_handler([&](RequestToken) { expect_stale(); });
  EXPECT_EQ(replies, 1);
}

TEST_F(MessageMisuse, AHandlerNeitherBlocksNorSendsAndDeferredWorkDoesNotBlock) {
  const auto large = library.declare_request<Incoming>("large");
  const auto expect_no_blocking = [&] {
    EXPECT_TRUE(throws(kMisuse, "Team::barrier: this call may block", [&] { team.barrier(); }));
    EXPECT_TRUE(throws(kMisuse, "Runtime::progress", [&] { runtime.progress(); }));
    EXPECT_TRUE(throws(kMisuse, "Runtime::drain", [&] { runtime.drain(); }));
    EXPECT_TRUE(throws(kMisuse, "Runtime::wait_until", [&] { runtime.wait_until([] { return true; }); }));
  };
  in_a_handler([&](RequestToken token) {
    expect_no_blocking();
    EXPECT_TRUE(throws(kMisuse, "RequestHandler::send: the handler 'misuse' must not send a request",
                       [&] { request.send(next, Medium("")); }));
    EXPECT_TRUE(throws(kMisuse, "defer it", [&] { std::ignore = request.try_prepare(next, {}); }));
    token.defer([&] {
      expect_no_blocking();
      EXPECT_TRUE(
          throws(kMisuse, "neither an event nor a callback", [&] { large.send(next, Rendezvous("")); }));
    });
  });
  settle();
  EXPECT_EQ(requests, 0);
}

TEST_F(MessageMisuse, PrepareAndCommitAlternate) {
  const Rank self = team.rank();
  const auto prepare = [&](Room room) { return [&, room] { std::ignore = request.prepare(self, room); }; };
  EXPECT_TRUE(
      throws(kMisuse, "Prepared::commit: no message is prepared", [] { Prepared<Medium>().commit(0); }));
  EXPECT_TRUE(throws(kInvalidArgument, "the least size, 9 bytes, is above the most, 8", prepare({9, 8})));
  EXPECT_TRUE(throws(kInvalidArgument, "over the limit", prepare({1'000'000, 1'000'000})));

  auto message = request.prepare(self, {64, 64});
  EXPECT_TRUE(throws(kMisuse, concat("RequestHandler::prepare: a message of up to 64 bytes to rank ", rank),
                     prepare({8, 8})));
  EXPECT_TRUE(throws(kMisuse, "already prepared", [&] { request.send(next, Medium("")); }));
  EXPECT_TRUE(throws(kMisuse, "already prepared", [&] { team.barrier(); }));
  EXPECT_TRUE(throws(kInvalidArgument, "65 bytes are more than the 64", [&] { message.commit(65); }));
  message.commit(0);
  EXPECT_TRUE(throws(kMisuse, "no message is prepared", [&] { message.commit(0); }));

  in_a_handler([&](RequestToken token) {
    message = token.prepare_reply(reply, {8, 8});
    EXPECT_TRUE(
        throws(kMisuse, "already prepared", [&] { std::ignore = token.try_prepare_reply(reply, {}); }));
  });
  EXPECT_TRUE(throws(kMisuse, "the handler that prepared it has returned", [&] { message.commit(0); }));
  EXPECT_EQ(requests, 1);
  EXPECT_EQ(replies, 0);
}

TEST_F(MessageMisuse, ARefusedRendezvousTellsWhoeverWaitsForIt) {
  const auto offer = runtime.on_request("offer", [](RequestToken, Incoming incoming, bool gives_reason) {
    std::array<char, 4> small{};
    EXPECT_TRUE(
        throws(kOutOfRange, "does not fit a destination of 4 bytes", [&] { incoming.accept(small, {}); }));
    if (gives_reason) {
      incoming.refuse("no room");
      EXPECT_TRUE(throws(kMisuse, "has been accepted, refused", [&] { incoming.refuse("again"); }));
    }
  });
  team.barrier();
  const std::string payload(kLargePayloadBytes, 'x');
  const std::string refused = concat("(bool) to rank ", next.value, ": rank ", next.value, " refused it: ");
  EXPECT_TRUE(throws(kRefused, refused + "no room", [&] { offer.send(next, Rendezvous(payload), true); }));
  Event freed;
  offer.send(next, Rendezvous(payload, freed), false);
  EXPECT_TRUE(throws(kRefused, refused + "its weft::Incoming was destroyed", [&] { freed.wait(); }));
  std::optional<Error> told;
  offer.send(next, Rendezvous(payload, [&](const Error* failure) { told = *failure; }), true);
  runtime.wait_until([&] { return told.has_value(); });
  EXPECT_TRUE(throws(kRefused, refused + "no room", [&] { throw Error(*told); }));
  settle();
}

}  // namespace
}  // namespace weft::test
