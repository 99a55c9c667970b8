#pragma once

#include <array>
#include <future>
#include <thread>
#include <vector>

#include "host/base/descriptor.h"
#include "host/base/status.h"
#include "tools/mpiexec/line_merger.h"

namespace weft::launcher {

// Copies the ranks' output to the launcher's. It has a thread of its own, so a slow reader holds up the ranks
// that write, but never the handling of signals and failures.
class OutputForwarder {
 public:
  OutputForwarder();
  OutputForwarder(const OutputForwarder&) = delete;
  OutputForwarder& operator=(const OutputForwarder&) = delete;
  ~OutputForwarder();

  void add_rank(Descriptor output, Descriptor errors);

  // Call it after the last add_rank().
  Status start();

  // Has the thread write what the pipes hold now, then `last_line` on standard error, and stop. It does not
  // wait for the pipes to close.
  void request_finish(std::string last_line);

  // Readable once the thread has stopped.
  int finished_descriptor() const { return finished_.get(); }

  // Waits for the thread to stop. Fails if output was lost, unless its reader had left.
  Status join();

 private:
  struct Sink {
    explicit Sink(int number);
    void write_all(std::string_view bytes);

    int descriptor;
    LineMerger lines;
    bool reader_left = false;
    Status status;
  };

  struct Source {
    Descriptor pipe;
    Sink* sink;
    std::size_t stream;

    // Returns the number of bytes read.
    std::size_t read_some();
    void close();
  };

  bool forward_once();
  void drain();
  void write_last_line(const std::string& line);

  std::array<Sink, 2> sinks_;
  Sink* error_sink_;
  std::vector<Source> sources_;
  Descriptor finish_requested_;
  Descriptor finished_;
  std::promise<std::string> last_line_;
  bool is_finishing_ = false;
  std::thread thread_;
};

}  // namespace weft::launcher
