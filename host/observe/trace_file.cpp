#include "host/observe/trace_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "host/observe/trace_text.h"

namespace weft {

Status TraceFile::create(const std::string& path) {
  path_ = path;
  // Without O_NONBLOCK, a named pipe that nobody reads would stall the job's start.
  file_.reset(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NONBLOCK, 0666));
  struct stat facts {};
  if (!file_ || fcntl(file_.get(), F_SETFL, 0) != 0 || fstat(file_.get(), &facts) != 0) {
    note_failure();
  }
  is_regular_ = S_ISREG(facts.st_mode);
  write(trace_opening());
  return outcome_;
}

void TraceFile::write(std::string_view whole_lines) {
  if (!is_regular_) {
    write_all(whole_lines);
    return;
  }
  const std::string ending =
      trace_notice(0, "events are missing: the job did not finalize") + trace_closing();
  write_all(concat(whole_lines, ending));
  if (outcome_.ok() && lseek(file_.get(), -std::ssize(ending), SEEK_CUR) < 0) {
    note_failure();
  }
}

void TraceFile::write_all(std::string_view text) {
  while (outcome_.ok() && !text.empty()) {
    const ssize_t written = ::write(file_.get(), text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<std::size_t>(written));
    } else if (errno != EINTR) {
      note_failure();
    }
  }
}

Status TraceFile::close() {
  write_all(trace_closing());
  if (is_regular_ && ftruncate(file_.get(), lseek(file_.get(), 0, SEEK_CUR)) != 0) {
    note_failure();
  }
  // A network file system may report a failed write only now.
  if (::close(file_.release()) != 0) {
    note_failure();
  }
  return outcome_;
}

void TraceFile::note_failure() {
  if (outcome_.ok()) {
    outcome_ = errno_error(concat("WEFT_TRACE: rank 0 cannot write ", quote(path_)));
  }
}

}  // namespace weft
