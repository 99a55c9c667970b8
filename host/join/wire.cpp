#include "host/join/wire.h"

#include <algorithm>

#include "host/base/record.h"
#include "host/peers/card.h"

namespace weft::joining {
namespace {

constexpr std::string_view kMagic = "weftjoin";
constexpr std::uint32_t kOrderMark = 0x01020304;

constexpr std::array kTerms{&Settings::join_packet_bytes, &Settings::join_window_bytes,
                            &Settings::join_tag_bound, &Settings::join_short_bytes,
                            &Settings::join_linear_clients};
static_assert(kTerms.size() == Terms().values.size());

const SettingInfo& setting_of(std::size_t term) {
  return *std::ranges::find(all_settings(), kTerms[term], &SettingInfo::field);
}

bool is_a_job(const std::vector<int>& machines) {
  return !machines.empty() && std::cmp_less_equal(machines.size(), kMaxJobSize);
}

std::string signed_part(Seal::End sender, std::uint64_t number, Kind kind, std::string_view body) {
  return concat(RecordWriter().put(sender).put(number).put(kind).bytes(), body);
}

}  // namespace

// The hello has room for a range of versions.
std::string make_hello() {
  return concat(kMagic, RecordWriter().put(kOrderMark).put(kWireVersion).put(kWireVersion).bytes(),
                random_bytes(kNonceBytes));
}

Result<std::string> answer_hello(std::string_view hello) {
  RecordReader record(hello.starts_with(kMagic) ? hello.substr(kMagic.size()) : "");
  const auto mark = record.take<std::uint32_t>();
  const auto least = record.take<std::uint32_t>();
  const auto most = record.take<std::uint32_t>();
  if (mark == __builtin_bswap32(kOrderMark)) {
    return error(Code::kMismatch,
                 "the client and the server differ in byte order, and Weft converts no data");
  }
  if (!record.ok() || mark != kOrderMark) {
    return error(Code::kInvalidArgument, "it is no client");
  }
  if (least > kWireVersion || most < kWireVersion) {
    return error(Code::kMismatch, "the client speaks protocol version ", least,
                 least == most ? "" : concat(" to ", most), " and the server version ", kWireVersion,
                 "; use the same Weft for both");
  }
  return concat(RecordWriter().put(kWireVersion).bytes(), random_bytes(kNonceBytes));
}

// ---- Terms

Terms Terms::asked_by(const Settings& settings) {
  Terms terms;
  std::ranges::transform(kTerms, terms.values.begin(), [&](auto field) { return settings.*field; });
  return terms;
}

void Terms::apply_to(Settings& settings) const {
  for (std::size_t term = 0; term < kTerms.size(); ++term) {
    settings.*kTerms[term] = values[term];
  }
}

Terms Terms::agreed_with(const Terms& other) const {
  Terms agreed;
  std::ranges::transform(values, other.values, agreed.values.begin(),
                         [](std::int64_t one, std::int64_t two) { return std::min(one, two); });
  return agreed;
}

bool Terms::is_sound() const {
  for (std::size_t term = 0; term < kTerms.size(); ++term) {
    if (values[term] < setting_of(term).least || values[term] > setting_of(term).most) {
      return false;
    }
  }
  return true;
}

std::string Terms::describe() const {
  Settings settings;
  apply_to(settings);
  std::string text;
  for (std::size_t term = 0; term < kTerms.size(); ++term) {
    text += concat(term == 0 ? "" : " ", setting_of(term).name, '=', setting_of(term).value_in(settings));
  }
  return text;
}

// ---- Bodies

std::string Enrolment::encode() const {
  return RecordWriter().put(client).put(terms).put_list(machines).bytes();
}

std::optional<Enrolment> Enrolment::decode(std::string_view body) {
  RecordReader record(body);
  Enrolment enrolment{record.take<int>(), record.take<Terms>(), record.take_list<int>()};
  return enrolment.terms.is_sound() && is_a_job(enrolment.machines) ? record.finish(std::move(enrolment))
                                                                    : std::nullopt;
}

std::string Welcome::encode() const {
  RecordWriter record;
  record.put(job).put(terms);
  for (const std::vector<int>& of_client : machines) {
    record.put_list(of_client);
  }
  return record.bytes();
}

std::optional<Welcome> Welcome::decode(std::string_view body) {
  RecordReader record(body);
  Welcome welcome{record.take<std::uint64_t>(), record.take<Terms>()};
  while (record.has_more() && std::ssize(welcome.machines) < kMostClients) {
    welcome.machines.push_back(record.take_list<int>());
  }
  return welcome.terms.is_sound() && std::ranges::all_of(welcome.machines, is_a_job)
             ? record.finish(std::move(welcome))
             : std::nullopt;
}

std::string Value::encode() const {
  return RecordWriter().put(rank).put_text(key).put_text(value).bytes();
}

std::optional<std::vector<Value>> Value::decode_all(std::string_view body) {
  RecordReader record(body);
  std::vector<Value> values;
  while (record.has_more()) {
    values.push_back({record.take<int>(), record.take_text(), record.take_text()});
  }
  return record.finish(std::move(values));
}

// ---- Signatures

void Seal::send(FramedSocket& socket, Kind kind, std::string_view body) {
  socket.send(kind, concat(body, key_.sign(signed_part(end_, sent_++, kind, body))));
}

std::optional<std::string> Seal::open(const SocketFrame& frame) {
  const std::size_t size_bytes = frame.body.size() - std::min(frame.body.size(), Key::kSignatureBytes);
  const std::string_view whole = frame.body;
  const End sender = end_ == End::kClient ? End::kServer : End::kClient;
  const bool is_genuine = key_.has_signed(
      signed_part(sender, opened_++, static_cast<Kind>(frame.kind), whole.substr(0, size_bytes)),
      whole.substr(size_bytes));
  return is_genuine ? std::optional<std::string>(whole.substr(0, size_bytes)) : std::nullopt;
}

}  // namespace weft::joining
