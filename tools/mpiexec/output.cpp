#include "tools/mpiexec/output.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace weft::launcher {
namespace {

// True on a terminal and after 2>&1, where a line of one kind must not land inside a line of the other.
bool output_and_errors_meet() {
  struct stat output {};
  struct stat errors {};
  return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
         output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}

}  // namespace

OutputForwarder::Sink::Sink(int number)
    : descriptor(number), lines([this](std::string_view bytes) { write_all(bytes); }) {}

void OutputForwarder::Sink::write_all(std::string_view bytes) {
  while (!bytes.empty() && !reader_left && status.ok()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EAGAIN) {
      pollfd writable{descriptor, POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno == EPIPE) {
      reader_left = true;
    } else if (errno != EINTR) {
      status = errno_error("cannot write the job's output");
    }
  }
}

std::size_t OutputForwarder::Source::read_some() {
  std::array<char, 65536> block;
  const ssize_t count = read(pipe.get(), block.data(), block.size());
  if (count <= 0) {
    close();
    return 0;
  }
  const auto size_bytes = static_cast<std::size_t>(count);
  sink->lines.add(stream, {block.data(), size_bytes});
  return size_bytes;
}

void OutputForwarder::Source::close() {
  pipe.reset();
  sink->lines.end(stream);
}

OutputForwarder::OutputForwarder()
    : sinks_{Sink(STDOUT_FILENO), Sink(STDERR_FILENO)},
      error_sink_(&sinks_[output_and_errors_meet() ? 0 : 1]) {}

OutputForwarder::~OutputForwarder() {
  if (thread_.joinable()) {
    request_finish("");
    thread_.join();
  }
}

void OutputForwarder::add_rank(Descriptor output, Descriptor errors) {
  Sink& output_sink = sinks_.front();
  sources_.push_back({std::move(output), &output_sink, output_sink.lines.add_stream()});
  sources_.push_back({std::move(errors), error_sink_, error_sink_->lines.add_stream()});
}

Status OutputForwarder::start() {
  finish_requested_.reset(eventfd(0, EFD_CLOEXEC));
  finished_.reset(eventfd(0, EFD_CLOEXEC));
  if (!finish_requested_ || !finished_) {
    return errno_error("cannot make an event descriptor");
  }
  try {
    thread_ = std::thread([this, last_line = last_line_.get_future()]() mutable {
      while (forward_once()) {
      }
      drain();
      write_last_line(last_line.get());
      eventfd_write(finished_.get(), 1);
    });
  } catch (const std::system_error& failure) {
    return error(Code::kOutOfResources, "cannot start a thread: ", failure.what());
  }
  return {};
}

void OutputForwarder::request_finish(std::string last_line) {
  if (!std::exchange(is_finishing_, true)) {
    last_line_.set_value(std::move(last_line));
    eventfd_write(finish_requested_.get(), 1);
  }
}

Status OutputForwarder::join() {
  thread_.join();
  WEFT_TRY(sinks_[0].status);
  return sinks_[1].status;
}

// Returns false when asked to finish.
bool OutputForwarder::forward_once() {
  std::vector<pollfd> watched;
  watched.reserve(sources_.size() + 1);
  for (Source& source : sources_) {
    if (source.sink->reader_left) {
      source.close();  // the rank gets SIGPIPE, as it would without a launcher
    }
    watched.push_back({source.sink->lines.has_room(source.stream) ? source.pipe.get() : -1, POLLIN});
  }
  watched.push_back({finish_requested_.get(), POLLIN});
  const Time due = std::min(sinks_[0].lines.next_due(), sinks_[1].lines.next_due());
  poll(watched.data(), watched.size(), milliseconds_until(due));

  for (std::size_t index = 0; index < sources_.size(); ++index) {
    if (watched[index].revents != 0) {
      sources_[index].read_some();
    }
  }
  for (Sink& sink : sinks_) {
    sink.lines.flush();
  }
  return watched.back().revents == 0;
}

// Reads only what is there now: a detached process may hold a pipe, and write to it, for ever.
void OutputForwarder::drain() {
  for (Source& source : sources_) {
    int waiting_bytes = 0;
    ioctl(source.pipe.get(), FIONREAD, &waiting_bytes);
    while (source.pipe && waiting_bytes > 0) {
      waiting_bytes -= static_cast<int>(source.read_some());
    }
    source.close();
  }
  for (Sink& sink : sinks_) {
    sink.lines.flush();
  }
}

void OutputForwarder::write_last_line(const std::string& line) {
  if (!line.empty()) {
    error_sink_->lines.close_line();
    error_sink_->write_all(line);
  }
}

}  // namespace weft::launcher
