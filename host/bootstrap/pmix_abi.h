// The part of PMIx's interface that Weft calls. It is the same in every libpmix.so.2, so no header is needed
// to build. A test compares it with the real one.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace weft::pmix {

using Outcome = int;  // 0 is success

constexpr std::uint32_t kWholeJob = UINT32_MAX - 1;
constexpr std::uint8_t kGlobalScope = 3;

constexpr const char* kJobSize = "pmix.job.size";
constexpr const char* kProgramNumber = "pmix.appnum";
constexpr const char* kHostName = "pmix.hname";

struct Process {
  std::array<char, 256> job{};
  std::uint32_t rank = 0;
};

struct Value {
  static constexpr std::uint16_t kText = 3;
  static constexpr std::uint16_t kInt = 6;
  static constexpr std::uint16_t kNumber = 14;
  static constexpr std::uint16_t kBytes = 27;

  struct Bytes {
    char* data;
    std::size_t size;
  };

  std::uint16_t type = 0;
  union {
    std::array<std::uint64_t, 3> largest{};
    std::uint32_t number;
    char* text;
    Bytes bytes;
  };
};

// Weft passes no directives.
struct Directives;

struct Functions {
  Outcome (*init)(Process* self, Directives*, std::size_t);
  Outcome (*finalize)(const Directives*, std::size_t);
  Outcome (*abort)(int exit_code, const char* message, Process* victims, std::size_t victim_count);
  Outcome (*put)(std::uint8_t scope, const char* key, Value* value);
  Outcome (*commit)();
  Outcome (*fence)(const Process* members, std::size_t member_count, const Directives*, std::size_t);
  Outcome (*get)(const Process* owner, const char* key, const Directives*, std::size_t, Value** value);
  const char* (*describe)(Outcome outcome);
};

}  // namespace weft::pmix
