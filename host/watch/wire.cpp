#include "host/watch/wire.h"

#include "host/base/record.h"
#include "host/peers/card.h"

namespace weft::watch {
namespace {

std::string_view clipped(std::string_view text) {
  return text.substr(0, kMostTextBytes);
}

}  // namespace

std::string Address::text() const {
  return concat(to_hexadecimal(RecordWriter().put(locale).put(token).put(secret).bytes()),
                network.has_port() ? '@' + network.text() : "");
}

std::optional<Address> Address::parse(std::string_view text) {
  const std::size_t at = text.find('@');
  const std::string bytes = from_hexadecimal(text.substr(0, at)).value_or("");
  RecordReader record(bytes);
  Address address{record.take<std::uint64_t>(), record.take<std::uint64_t>(), record.take<Secret>()};
  if (at != std::string_view::npos) {
    Result<SocketAddress> network = SocketAddress::parse(text.substr(at + 1), false);
    if (!network.ok()) {
      return std::nullopt;
    }
    address.network = *network;
  }
  return record.finish(address);
}

std::string Address::socket_name() const {
  return concat(kSocketPrefix, token);
}

std::string Hello::encode() const {
  RecordWriter record;
  record.put(kWireVersion).put(secret);
  return caller ? record.put(*caller).bytes() : record.bytes();
}

std::optional<Hello> Hello::decode(std::string_view body) {
  RecordReader record(body);
  const auto version = record.take<std::uint32_t>();
  Hello hello{record.take<Secret>()};
  if (record.has_more()) {
    hello.caller = record.take<Identity>();
  }
  return version == kWireVersion ? record.finish(hello) : std::nullopt;
}

std::string Notice::encode() const {
  return RecordWriter().put(kind).put(subject).put(origin).put(exit_code).put_text(clipped(text)).bytes();
}

std::optional<Notice> Notice::decode(std::string_view body) {
  RecordReader record(body);
  Notice notice{record.take<Kind>(), record.take<std::uint64_t>(), record.take<ProcessId>(),
                record.take<std::int32_t>(), record.take_text()};
  return notice.kind < Kind::kUnreachable ? record.finish(std::move(notice)) : std::nullopt;
}

std::string Report::encode() const {
  RecordWriter record;
  record.put(inquiry).put(rank).put(state).put(pid).put_text(clipped(host));
  return record.put(duration).put_text(clipped(what)).put_list(awaited).bytes();
}

std::optional<Report> Report::decode(std::string_view body) {
  RecordReader record(body);
  Report report{record.take<std::uint64_t>(), record.take<int>(),
                record.take<State>(),         record.take<std::int32_t>(),
                record.take_text(),           record.take<std::chrono::milliseconds>(),
                record.take_text(),           record.take_list<int>()};
  const bool is_sound = report.state <= State::kOutside && report.awaited.size() <= kMostAwaited &&
                        report.duration.count() >= 0;
  return is_sound ? record.finish(std::move(report)) : std::nullopt;
}

std::string Request::encode() const {
  return RecordWriter().put_text(name).put_text(value).put(seconds).bytes();
}

std::optional<Request> Request::decode(std::string_view body) {
  RecordReader record(body);
  Request request{record.take_text(), record.take_text(), record.take<std::uint32_t>()};
  return record.finish(std::move(request));
}

std::string encode_reply(const Status& failure) {
  return concat(static_cast<char>(failure.code()), failure.message());
}

std::string encode_reply(std::string_view value) {
  return concat(static_cast<char>(Code::kOk), value);
}

Result<std::string> decode_reply(std::string_view body) {
  if (body.empty()) {
    return error(Code::kSystem, "its answer is damaged");
  }
  const auto code = static_cast<Code>(body.front());
  std::string text(body.substr(1));
  return code == Code::kOk ? Result(std::move(text)) : Status(code, std::move(text));
}

}  // namespace weft::watch
