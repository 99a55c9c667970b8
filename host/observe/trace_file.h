#pragma once

#include <string>
#include <string_view>

#include "host/base/descriptor.h"
#include "host/base/status.h"

namespace weft {

// The file of a trace. After every write it is whole, and ends in a notice that it is unfinished, since the
// job may be killed at any time.
class TraceFile {
 public:
  Status create(const std::string& path);

  // These keep the first failure for close().
  void write(std::string_view whole_lines);
  Status close();

 private:
  void write_all(std::string_view text);
  void note_failure();

  std::string path_;
  Descriptor file_;
  bool is_regular_ = false;  // a pipe cannot take anything back
  Status outcome_;
};

}  // namespace weft
