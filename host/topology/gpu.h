#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft {

// A GPU, as its driver describes it.
struct Gpu {
  std::string uuid;    // in the form that selects it, such as "GPU-8932f937-d72c-4106-c12f-20bd9faed9f6"
  std::string bus_id;  // such as "0000:3b:00.0"
  std::string name;
  std::uint64_t memory_bytes = 0;
  std::vector<int> peers;  // the other GPUs of its list whose memory the driver says it can reach
};

}  // namespace weft
