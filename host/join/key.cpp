#include "host/join/key.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "host/base/descriptor.h"

namespace weft::joining {
namespace {

// It is opened only by a job that joins. These three are the same in every version since 1.1.
struct Crypto {
  const void* (*sha256)() = nullptr;
  unsigned char* (*hmac)(const void* digest, const void* key, int key_bytes, const void* data,
                         std::size_t data_bytes, void* result, unsigned* result_bytes) = nullptr;
  int (*compare)(const void* one, const void* other, std::size_t size_bytes) = nullptr;

  bool is_there() const { return sha256 != nullptr && hmac != nullptr && compare != nullptr; }
};

Crypto load_crypto() {
  for (const char* name : {"libcrypto.so.3", "libcrypto.so.1.1", "libcrypto.so"}) {
    if (void* library = dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
      return {reinterpret_cast<decltype(Crypto::sha256)>(dlsym(library, "EVP_sha256")),
              reinterpret_cast<decltype(Crypto::hmac)>(dlsym(library, "HMAC")),
              reinterpret_cast<decltype(Crypto::compare)>(dlsym(library, "CRYPTO_memcmp"))};
    }
  }
  return {};
}

const Crypto& crypto() {
  static const Crypto kLoaded = load_crypto();
  return kLoaded;
}

}  // namespace

Result<Key> Key::from(std::string secret) {
  if (secret.size() < kLeastBytes || secret.size() > kMostBytes) {
    return error(Code::kInvalidArgument, "a key must have ", kLeastBytes, " to ", kMostBytes, " bytes");
  }
  if (!crypto().is_there() || Key(secret).sign("").empty()) {
    return error(Code::kSystem,
                 "joining needs HMAC-SHA-256 from OpenSSL's libcrypto.so.3 or .so.1.1; install it, or put "
                 "its folder on LD_LIBRARY_PATH");
  }
  return Key(std::move(secret));
}

Result<Key> Key::read(const std::string& path) {
  const std::string name = "the key file " + quote(path);
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat facts {};
  if (!file || fstat(file.get(), &facts) != 0) {
    return errno_error(name);
  }
  if (!S_ISREG(facts.st_mode)) {
    return error(Code::kInvalidArgument, name, " is not a regular file");
  }
  if ((facts.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return error(Code::kInvalidArgument, name, " is open to other users; run 'chmod 600' on it");
  }
  std::string secret(kMostBytes + 1, '\0');
  const ssize_t count = ::read(file.get(), secret.data(), secret.size());
  if (count < 0) {
    return errno_error(name);
  }
  secret.resize(static_cast<std::size_t>(count));
  if (secret.size() <= kMostBytes) {
    secret.erase(secret.find_last_not_of(" \t\r\n") + 1);
  }
  Result<Key> key = from(std::move(secret));
  if (key.status().code() == Code::kInvalidArgument) {
    return key.status().within(name);
  }
  return key;
}

Result<bool> Key::make_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file && errno == EEXIST) {
    return false;
  }
  const std::string text = to_hexadecimal(random_bytes(kSignatureBytes)) + '\n';
  if (!file || write(file.get(), text.data(), text.size()) != std::ssize(text)) {
    Status failure = errno_error("cannot write the key file " + quote(path));
    if (file) {
      unlink(path.c_str());
    }
    return failure;
  }
  return true;
}

// Empty if the library refuses.
std::string Key::sign(std::string_view message) const {
  std::string signature(kSignatureBytes, '\0');
  const bool is_signed = crypto().hmac(crypto().sha256(), secret_.data(), static_cast<int>(secret_.size()),
                                       message.data(), message.size(), signature.data(), nullptr) != nullptr;
  signature.resize(is_signed ? kSignatureBytes : 0);
  return signature;
}

bool Key::has_signed(std::string_view message, std::string_view signature) const {
  const std::string expected = sign(message);
  return expected.size() == kSignatureBytes && signature.size() == kSignatureBytes &&
         crypto().compare(expected.data(), signature.data(), kSignatureBytes) == 0;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  if (getentropy(bytes.data(), count) != 0) {
    report(errno_error("getentropy").message());
    std::abort();  // there is no safe way on
  }
  return bytes;
}

}  // namespace weft::joining
