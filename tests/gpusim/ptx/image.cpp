#include "tests/gpusim/ptx/image.h"

#include <dlfcn.h>

#include <cstdint>
#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/common/machine.h"

namespace weft::gpusim::ptx {
namespace {

constexpr std::uint32_t kWrapperMagic = 0x466243b1;
constexpr std::uint32_t kFatBinaryMagic = 0xba55ed50;
constexpr std::uint32_t kElfMagic = 0x464c457f;
constexpr std::uint16_t kPtxKind = 1;
constexpr std::uint64_t kLz4Flag = 0x2000;
constexpr std::uint64_t kZstdFlag = 0x8000;

struct Wrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const void* fat_binary;
};

struct Header {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t entries_bytes;
};

struct Entry {
  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t payload_bytes;
  std::uint32_t compressed_bytes;
  std::uint32_t unused_1[2];
  std::uint32_t architecture;
  std::uint64_t unused_2;
  std::uint64_t flags;
  std::uint64_t unused_3;
  std::uint64_t plain_bytes;
};
static_assert(sizeof(Entry) == 64);

// An embedded image need not be aligned.
template <class T>
T read(const char* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// The decompressors are opened at run time, so the build needs no development packages.
template <class Function>
Function* find_decompressor(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  void* function = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (function == nullptr) {
    unsupported(concat("compressed PTX without ", library, "; install it, or give nvcc --no-compress"));
  }
  return reinterpret_cast<Function*>(function);
}

std::string decompress(const Entry& entry, const char* payload) {
  std::string text(entry.plain_bytes, '\0');
  std::size_t produced = 0;
  if ((entry.flags & kZstdFlag) != 0) {
    using Zstd = std::size_t(void*, std::size_t, const void*, std::size_t);
    auto* zstd = find_decompressor<Zstd>("libzstd.so.1", "ZSTD_decompress");
    produced = zstd(text.data(), text.size(), payload, entry.compressed_bytes);
  } else {
    using Lz4 = int(const char*, char*, int, int);
    auto* lz4 = find_decompressor<Lz4>("liblz4.so.1", "LZ4_decompress_safe");
    produced =
        lz4(payload, text.data(), static_cast<int>(entry.compressed_bytes), static_cast<int>(text.size()));
  }
  if (produced > text.size()) {
    unsupported("a fat binary whose PTX does not decompress");
  }
  return text;
}

std::optional<std::string> extract_from_fat_binary(const char* bytes) {
  const auto header = read<Header>(bytes);
  const char* end = bytes + header.header_bytes + header.entries_bytes;
  Entry best{};
  const char* payload = nullptr;
  for (const char* next = bytes + header.header_bytes; next < end;) {
    const auto entry = read<Entry>(next);
    if (entry.header_bytes < sizeof(Entry)) {
      return std::nullopt;
    }
    if (entry.kind == kPtxKind && entry.architecture <= kArchitecture &&
        entry.architecture > best.architecture) {
      best = entry;
      payload = next + entry.header_bytes;
    }
    next += entry.header_bytes + entry.payload_bytes;
  }
  if (payload == nullptr) {
    return std::nullopt;
  }
  const bool compressed = (best.flags & (kZstdFlag | kLz4Flag)) != 0;
  std::string text = compressed ? decompress(best, payload) : std::string(payload, best.payload_bytes);
  text.resize(std::strlen(text.c_str()));
  return text;
}

}  // namespace

std::optional<std::string> extract_text(const void* image) {
  const auto* bytes = static_cast<const char*>(image);
  std::uint32_t magic = 0;
  std::memcpy(&magic, bytes, strnlen(bytes, sizeof magic));
  switch (magic) {
    case kWrapperMagic:
      return extract_from_fat_binary(static_cast<const char*>(read<Wrapper>(bytes).fat_binary));
    case kFatBinaryMagic:
      return extract_from_fat_binary(bytes);
    case kElfMagic:
      return std::nullopt;
    default:
      return std::string(bytes);
  }
}

}  // namespace weft::gpusim::ptx
