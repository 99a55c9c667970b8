#pragma once

#include <array>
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

  // Has the thread write what the pipes hold now, and stop. It does not wait for the pipes to close.
  void request_finish();

  // Readable once the thread has stopped.
  int finished_descriptor() const { return finished_.get(); }

  // Waits for the thread to stop. Fails if output was lost, unless its reader had left.
  Status join();

  // After join(): puts standard error at the start of a line.
  void close_error_line() { error_sink_->lines.close_line(); }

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

  std::array<Sink, 2> sinks_;
  Sink* error_sink_;
  std::vector<Source> sources_;
  Descriptor finish_requested_;
  Descriptor finished_;
  std::thread thread_;
};

}  // namespace weft::launcher
