#pragma once

// Messages of several fields, for set-up and for rare events. Numbers are in the machine's byte order.

#include <optional>
#include <string>
#include <vector>

#include "host/base/bytes.h"

namespace weft {

class RecordWriter {
 public:
  template <class T>
  RecordWriter& put(const T& value) {
    bytes_ += text_of(bytes_of(value));
    return *this;
  }
  RecordWriter& put_text(std::string_view text) {
    put(static_cast<std::uint32_t>(text.size()));
    bytes_ += text;
    return *this;
  }
  template <class T>
  RecordWriter& put_list(const std::vector<T>& values) {
    return put_text(text_of(std::as_bytes(std::span(values))));
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

// It takes any bytes. A field that they lack comes out empty, and ok() is false from then on.
class RecordReader {
 public:
  explicit RecordReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  bool has_more() const { return ok_ && !rest_.empty(); }
  bool is_done() const { return ok_ && rest_.empty(); }

  template <class T>
  T take() {
    const std::string_view field = take_bytes(sizeof(T));
    return ok_ ? read_as<T>(bytes_of_text(field)) : T{};
  }
  std::string take_text() { return std::string(take_bytes(take<std::uint32_t>())); }
  template <class T>
  std::vector<T> take_list() {
    const std::string_view field = take_bytes(take<std::uint32_t>());
    ok_ = ok_ && field.size() % sizeof(T) == 0;
    std::vector<T> values(field.size() / sizeof(T));
    copy_bytes(reinterpret_cast<std::byte*>(values.data()), bytes_of_text(field).data(),
               values.size() * sizeof(T));
    return values;
  }

  // What was read, if it was all there and nothing follows.
  template <class T>
  std::optional<T> finish(T value) const {
    return is_done() ? std::optional(std::move(value)) : std::nullopt;
  }

 private:
  std::string_view take_bytes(std::size_t size) {
    ok_ = ok_ && size <= rest_.size();
    const std::string_view field = rest_.substr(0, ok_ ? size : 0);
    rest_.remove_prefix(field.size());
    return field;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace weft
