#pragma once

// What the tests of the native API share. They run as a job, and every rank runs every test.

#include <gtest/gtest.h>

#include <functional>
#include <string_view>

#include "tests/support/memory_choice.h"
#include "weft/weft.h"

namespace weft::test {

// Made by main() with the options that its arguments name.
Runtime& the_runtime();
const RuntimeOptions& runtime_options();

class World : public testing::Test {
 protected:
  // No rank starts the next test before all have ended this one.
  void TearDown() override { team.barrier(); }

  Runtime& runtime = the_runtime();
  const Team team = runtime.world().duplicate();
  const int rank = team.rank().value;
  const int size = team.size();
  const Rank next{(rank + 1) % size};
  const Rank previous{(rank + size - 1) % size};
};

// For tests that call from several threads at once. They run only where the job has allowed that.
class ThreadedWorld : public World {
 protected:
  // Runs `function(index)` on so many threads.
  static void on_threads(int count, const std::function<void(int)>& function);
};

// For EXPECT_TRUE(throws(...)): the call throws an Error of that kind whose message holds `words`.
testing::AssertionResult throws(Error::Kind kind, std::string_view words, const std::function<void()>& call);

}  // namespace weft::test
