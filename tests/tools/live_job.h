#pragma once

#include <sys/types.h>

#include <chrono>

#include "host/base/descriptor.h"
#include "tests/tools/launch.h"

namespace weft::test {

// A launcher that runs, in a session of its own, while the test talks to it.
class LiveJob {
 public:
  // How its standard input, output and error are connected.
  enum class Link : std::uint8_t { kPipes, kTerminal };

  explicit LiveJob(const Words& arguments, Link link = Link::kPipes);
  LiveJob(const LiveJob&) = delete;
  LiveJob& operator=(const LiveJob&) = delete;
  ~LiveJob();

  void type(const std::string& text) const;
  void signal(int number) const;

  // Reads until `text` has appeared. False if nothing comes for a long time.
  bool await(const std::string& text);
  // Returns once the launcher's output pipe can take no more.
  bool await_full_pipe() const;
  const std::string& seen() const { return seen_; }

  // The launcher's wait status.
  int wait();

  // Whether every process of the job has ended, or does within `patience`.
  bool nothing_is_left(std::chrono::milliseconds patience = {}) const;

 private:
  pid_t process_ = 0;
  Descriptor input_;
  Descriptor output_;
  Descriptor output_probe_;  // a copy of the pipe's other end
  Descriptor witness_;       // every process of the job inherits this pipe's other end
  std::string seen_;
};

}  // namespace weft::test
