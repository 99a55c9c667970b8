#pragma once

#include <ucs/config/types.h>
#include <ucs/type/status.h>

#include <atomic>
#include <string>

namespace weft::ucx {

// While it lives, collects the errors that UCX would print on this thread. UCX puts the cause of a failure in
// its log, not in its status, and it logs as an error a peer that has ended in good order.
class ErrorLog {
 public:
  // Fatal errors, and what is milder than `mildest`, are printed as ever.
  explicit ErrorLog(std::string& text, ucs_log_level_t mildest = UCS_LOG_LEVEL_ERROR);
  ErrorLog(const ErrorLog&) = delete;
  ErrorLog& operator=(const ErrorLog&) = delete;
  ~ErrorLog() { current_ = outer_; }

  // Comes before the first ErrorLog. Later calls do nothing.
  static void install();

  bool takes(ucs_log_level_t level) const { return level > UCS_LOG_LEVEL_FATAL && level <= mildest_; }
  void add(const char* line);

 private:
  std::string& text_;
  ucs_log_level_t mildest_;
  ErrorLog*& current_;  // the thread's, which takes a call to find
  ErrorLog* outer_;
};

// How often, on any thread, UCX has run out of descriptors or of memory for its buffers. It only logs that,
// and leaves transfers waiting for ever.
inline std::atomic<unsigned> shortages = 0;
inline unsigned shortage_count() {
  return shortages.load(std::memory_order_relaxed);
}
// Of the latest, with the remedy.
std::string describe_shortage();

// The status in words, with what was logged about it.
std::string explain(ucs_status_t status, const std::string& logged);

}  // namespace weft::ucx
