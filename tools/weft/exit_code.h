#pragma once

#include <cstdlib>

#include "host/base/status.h"

namespace weft::tools {

constexpr int kUsageError = 2;

// Both report the failure.

inline int exit_code_of(const Status& outcome) {
  if (!outcome.ok()) {
    report(outcome.message());
  }
  return outcome.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}

inline int usage_error(std::string_view mistake) {
  report(concat(mistake, "; see 'weft --help'"));
  return kUsageError;
}

}  // namespace weft::tools
