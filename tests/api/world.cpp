// usage: api_test RANKS one|multiple|service [--memory=SEND:RECEIVE,...] [GoogleTest's flags]

#include "tests/api/world.h"

#include <string>
#include <thread>
#include <vector>

namespace weft::test {
namespace {

Runtime* running = nullptr;
RuntimeOptions options;

}  // namespace

Runtime& the_runtime() {
  return *running;
}

const RuntimeOptions& runtime_options() {
  return options;
}

void ThreadedWorld::on_threads(int count, const std::function<void(int)>& function) {
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int index = 0; index < count; ++index) {
    threads.emplace_back(function, index);
  }
}

testing::AssertionResult throws(Error::Kind kind, std::string_view words, const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& failure) {
    if (failure.kind() == kind && std::string_view(failure.what()).find(words) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "kind " << static_cast<int>(failure.kind()) << ": " << failure.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace weft::test

int main(int argc, char** argv) {
  using weft::RuntimeOptions;

  GTEST_FLAG_SET(brief, true);
  testing::InitGoogleTest(&argc, argv);
  const std::string memory = weft::test::take_memory_option(argc, argv);
  if (argc != 3) {
    return 2;
  }
  const std::string_view mode = argv[2];
  RuntimeOptions& options = weft::test::options;
  if (mode == "multiple") {
    options.threads = RuntimeOptions::Threads::kMultiple;
  } else {
    const std::string filter = GTEST_FLAG_GET(filter);
    GTEST_FLAG_SET(filter, filter + (filter.find('-') == std::string::npos ? "-" : ":") + "*Threaded*");
  }
  if (mode == "service") {
    options.service = RuntimeOptions::Service::kProgress;
  }

  weft::Runtime runtime(options);
  weft::test::running = &runtime;
  weft::test::choose_memory(memory, runtime.world().rank().value);
  const bool has_right_size = std::to_string(runtime.world().size()) == argv[1];
  return has_right_size ? RUN_ALL_TESTS() : 3;
}
