#include "host/proxy/host_origin.h"

namespace weft::proxy {

void HostOrigin::put(int rank, std::uint16_t window, std::uint64_t offset_bytes, Bytes source) {
  Stream* stream = calls_.empty() ? streams_.open(rank) : nullptr;
  const std::size_t added = stream != nullptr ? Streams::put(*stream, window, offset_bytes, source) : 0;
  if (added != source.size()) {
    calls_.push({rank, abi::Change::kNone, window, offset_bytes + added, source.size() - added});
    data_.push_all(source.subspan(added));
  }
}

void HostOrigin::publish_puts(int rank) {
  calls_.push({.rank = rank, .only_publishes = true});
  advance();
}

void HostOrigin::notify(int rank, abi::Change change, std::uint32_t signal, std::uint64_t value) {
  calls_.push({rank, change, 0, signal, value});
  advance();
}

bool HostOrigin::pass_on(Call& call) {
  Stream* stream = streams_.open(call.rank);
  if (stream == nullptr) {
    return false;
  }
  if (call.only_publishes) {
    return stream->outbox.add({.kind = Record::Kind::kHostFlushed}) != nullptr;
  }
  if (call.change != abi::Change::kNone) {
    return Streams::signal(*stream, static_cast<std::uint8_t>(call.change), call.offset, call.value);
  }
  const std::size_t added = Streams::put(*stream, call.window, call.offset, data_.all().first(call.value));
  data_.pop(added);
  call.offset += added;
  call.value -= added;
  return call.value == 0;
}

bool HostOrigin::advance() {
  const std::uint64_t before = passed_on_;
  for (; !calls_.empty() && pass_on(calls_.front()); calls_.pop()) {
    ++passed_on_;
  }
  return passed_on_ != before;
}

}  // namespace weft::proxy
