#pragma once

// Test data in host, device or managed memory. It needs no CUDA to compile: the driver is opened at the first
// use of a GPU, and whatever fails throws std::runtime_error.

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace weft::test {

enum class MemoryKind { kHost, kDevice, kManaged };

// "host", "device" or "managed".
MemoryKind memory_kind_named(std::string_view name);

// Later allocations are on GPU `index`, modulo the number of GPUs. The default is 0.
void place_on_gpu(int index);

class PlacedBytes {
 public:
  PlacedBytes(MemoryKind kind, std::size_t size_bytes);

  std::byte* data() const { return memory_.get(); }
  // Both have finished when they return.
  void write(std::size_t offset, std::span<const std::byte> from) const;
  void read(std::size_t offset, std::span<std::byte> to) const;

 private:
  struct Free {
    void* context;  // null on the host
    void operator()(std::byte* memory) const;
  };

  void copy(void* to, const void* from, std::size_t size_bytes) const;

  std::unique_ptr<std::byte, Free> memory_;
};

template <class T>
class Placed {
 public:
  Placed(MemoryKind kind, const std::vector<T>& values)
      : bytes_(kind, values.size() * sizeof(T)), size_(values.size()) {
    write(values);
  }

  T* data() const { return reinterpret_cast<T*>(bytes_.data()); }
  std::size_t size() const { return size_; }
  // It passes for a range, whose elements the CPU may not be able to touch.
  T* begin() const { return data(); }
  T* end() const { return data() + size_; }
  const PlacedBytes& bytes() const { return bytes_; }

  void write(const std::vector<T>& values, std::size_t first = 0) const {
    bytes_.write(first * sizeof(T), std::as_bytes(std::span(values)));
  }

  std::vector<T> read(std::size_t first = 0) const {
    std::vector<T> values(size_ - first);
    bytes_.read(first * sizeof(T), std::as_writable_bytes(std::span(values)));
    return values;
  }

  T at(std::size_t index) const {
    T value{};
    bytes_.read(index * sizeof(T), std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

 private:
  PlacedBytes bytes_;
  std::size_t size_;
};

}  // namespace weft::test
