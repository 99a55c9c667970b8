#include "ucx_backend/error_log.h"

#include <array>
#include <cstdarg>
#include <cstdio>
#include <mutex>
#include <utility>

#include "host/base/text.h"

extern "C" {
#include <ucs/debug/log_def.h>
}

namespace weft::ucx {
namespace {

constexpr std::size_t kMaxTextBytes = 1024;

thread_local ErrorLog* current_log = nullptr;

ucs_log_func_rc_t on_log(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                         ucs_log_level_t level, const ucs_log_component_config_t* /*component*/,
                         const char* format, va_list arguments) {
  // Older versions warn of Weft's default for TCP wherever TCP is not in use.
  if (current_log != nullptr && level == UCS_LOG_LEVEL_WARN &&
      std::string_view(format).starts_with("invalid configuration%s")) {
    return UCS_LOG_FUNC_RC_STOP;
  }
  if (current_log == nullptr || !current_log->takes(level)) {
    return UCS_LOG_FUNC_RC_CONTINUE;
  }
  std::array<char, kMaxTextBytes> line{};
  std::vsnprintf(line.data(), line.size(), format, arguments);
  current_log->add(line.data());
  return UCS_LOG_FUNC_RC_STOP;
}

}  // namespace

ErrorLog::ErrorLog(std::string& text, ucs_log_level_t mildest)
    : text_(text), mildest_(mildest), outer_(std::exchange(current_log, this)) {}

ErrorLog::~ErrorLog() {
  current_log = outer_;
}

void ErrorLog::install() {
  static std::once_flag installed;
  std::call_once(installed, ucs_log_push_handler, on_log);
}

void ErrorLog::add(const char* line) {
  if (text_.size() < kMaxTextBytes) {
    text_ += concat(text_.empty() ? "" : "; ", line);
  }
}

std::string explain(ucs_status_t status, const std::string& logged) {
  const char* words = ucs_status_string(status);
  return logged.empty() ? words : concat(words, " (", logged, ")");
}

}  // namespace weft::ucx
