#pragma once

#include <string>
#include <string_view>

#include "host/base/status.h"

namespace weft::joining {

// A secret, with which it computes HMAC-SHA-256 through OpenSSL's libcrypto.
class Key {
 public:
  static constexpr std::size_t kLeastBytes = 16;
  static constexpr std::size_t kMostBytes = 4096;
  static constexpr std::size_t kSignatureBytes = 32;

  static Result<Key> from(std::string secret);
  // Refuses a file that other users can read. White space at its end does not count.
  static Result<Key> read(const std::string& path);
  // Writes a random key, unless the file exists. False if it does.
  static Result<bool> make_file(const std::string& path);

  std::string sign(std::string_view message) const;
  bool has_signed(std::string_view message, std::string_view signature) const;
  Key derive(std::string_view purpose) const { return Key(sign(purpose)); }

 private:
  explicit Key(std::string secret) : secret_(std::move(secret)) {}

  std::string secret_;
};

std::string random_bytes(std::size_t count);

}  // namespace weft::joining
