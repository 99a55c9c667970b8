#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "host/base/status.h"

namespace weft {

// How a rank knows Weft's own launcher, which takes the commands and keys that start with "weft_".
constexpr std::string_view kMpiexecStorePrefix = "weft_";

// One line of the PMI-1 wire protocol: "cmd=put kvsname=job key=a value=b".
class PmiMessage {
 public:
  static constexpr std::size_t kMaxLineBytes = 4096;

  // `line` has no newline.
  static Result<PmiMessage> parse(std::string_view line);

  std::string_view command() const { return fields_.front().second; }
  std::optional<std::string_view> find(std::string_view key) const;

 private:
  std::vector<std::pair<std::string, std::string>> fields_;
};

}  // namespace weft
