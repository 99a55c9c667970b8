#include "ucx_backend/error_log.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <utility>

#include "host/base/status.h"
#include "host/base/system.h"
#include "host/base/text.h"

extern "C" {
#include <ucs/debug/log_def.h>
}

namespace weft::ucx {
namespace {

constexpr std::size_t kMaxTextBytes = 1024;

thread_local ErrorLog* current_log = nullptr;

// It orders nothing.
std::atomic<bool> lacks_memory = false;

// The first is reported at once, since another rank may end the job before this one has an error to give.
bool note_if_shortage(std::string_view line) {
  const auto says = [&](std::string_view words) { return line.find(words) != std::string_view::npos; };
  const bool is_of_memory = says("Failed to allocate memory pool") || says("unable to get a buffer");
  if (!is_of_memory && !says("Too many open files") && !says("maximal number of files")) {
    return false;
  }
  lacks_memory.store(is_of_memory, std::memory_order_relaxed);
  if (shortages.fetch_add(1, std::memory_order_relaxed) == 0) {
    report(describe_shortage());
  }
  return true;
}

ucs_log_func_rc_t on_log(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                         ucs_log_level_t level, const ucs_log_component_config_t* /*component*/,
                         const char* format, va_list arguments) {
  // Older versions warn of Weft's default for TCP wherever TCP is not in use.
  if (current_log != nullptr && level == UCS_LOG_LEVEL_WARN &&
      std::string_view(format).starts_with("invalid configuration%s")) {
    return UCS_LOG_FUNC_RC_STOP;
  }
  if (level == UCS_LOG_LEVEL_FATAL || level > UCS_LOG_LEVEL_WARN) {
    return UCS_LOG_FUNC_RC_CONTINUE;
  }
  std::array<char, kMaxTextBytes> line{};
  va_list copy;
  va_copy(copy, arguments);
  std::vsnprintf(line.data(), line.size(), format, copy);
  va_end(copy);
  if (note_if_shortage(line.data())) {
    return UCS_LOG_FUNC_RC_STOP;
  }
  if (current_log == nullptr || !current_log->takes(level)) {
    return UCS_LOG_FUNC_RC_CONTINUE;
  }
  current_log->add(line.data());
  return UCS_LOG_FUNC_RC_STOP;
}

}  // namespace

ErrorLog::ErrorLog(std::string& text, ucs_log_level_t mildest)
    : text_(text), mildest_(mildest), current_(current_log), outer_(std::exchange(current_, this)) {}

void ErrorLog::install() {
  static std::once_flag installed;
  std::call_once(installed, ucs_log_push_handler, on_log);
}

void ErrorLog::add(const char* line) {
  if (text_.size() < kMaxTextBytes) {
    text_ += concat(text_.empty() ? "" : "; ", line);
  }
}

std::string describe_shortage() {
  return concat("UCX in process ", getpid(), " on ", quote(host_name()), " has run out of ",
                lacks_memory.load(std::memory_order_relaxed)
                    ? concat("memory; ", kMemoryRemedy)
                    : "file descriptors; raise the limit with 'ulimit -n'");
}

std::string explain(ucs_status_t status, const std::string& logged) {
  const char* words = ucs_status_string(status);
  return logged.empty() ? words : concat(words, " (", logged, ")");
}

}  // namespace weft::ucx
