#include "tests/fuzz/parsers.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "coll/tuning/tuning_file.h"
#include "host/bootstrap/pmi_client.h"
#include "host/join/wire.h"
#include "host/layout/builders.h"
#include "host/layout/wire.h"
#include "host/peers/card.h"
#include "host/watch/diagnosis.h"
#include "tools/mpiexec/hosts.h"
#include "tools/mpiexec/pmi_server.h"
#include "ucx_backend/frame.h"

namespace weft::test {
namespace {

constexpr int kRanks = 6;
constexpr std::string_view kProcessor = "Some CPU";

void insist(bool condition, int line = __builtin_LINE()) {
  if (!condition) {
    std::fprintf(stderr, "%s:%d: unsound\n", __FILE__, line);
    std::abort();
  }
}

// Its other end has sent the bytes, or as many as fit.
struct Feed {
  explicit Feed(std::string_view bytes) {
    std::array<int, 2> ends{};
    insist(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    ours.reset(ends[0]);
    theirs.reset(ends[1]);
    insist(send(theirs.get(), bytes.data(), bytes.size(), 0) >= 0);
  }

  Descriptor ours;
  Descriptor theirs;
};

// ---- Launchers

bool pmi_line(std::string_view input) {
  Result<PmiMessage> message = PmiMessage::parse(input);
  insist(!message.ok() || message->find("cmd") == message->command());
  return message.ok();
}

bool pmi_requests(std::string_view input) {
  Feed feed(input);
  launcher::Roster roster;
  insist(roster.open().ok());
  roster.add(getpid(), "program");
  launcher::PmiServer server(roster, 1);
  server.add_rank(std::move(feed.ours), 0);
  for (std::size_t done = 0; done <= input.size(); done += PmiMessage::kMaxLineBytes) {
    server.serve(0);
  }
  return server.descriptor(0) >= 0;
}

bool pmi_mapping(std::string_view input) {
  const std::optional<std::vector<int>> machines = parse_process_mapping(input, kRanks);
  insist(!machines || (machines->size() == kRanks && std::ranges::min(*machines) >= 0));
  return machines.has_value();
}

// A name becomes a word of another launcher's command.
template <auto kParse>
bool hosts(std::string_view input) {
  Result<std::vector<launcher::Host>> found = kParse(input);
  if (!found.ok()) {
    return false;
  }
  insist(!found->empty());
  for (const launcher::Host& host : *found) {
    insist(host.slots >= 1 && host.slots <= launcher::kMaxRanks && !host.name.empty());
    insist(!host.name.starts_with('-') && host.name.find_first_of(" \t\r\n$;'\"`,") == std::string::npos);
  }
  return true;
}

bool tuning_file(std::string_view input) {
  Result<coll::Tuning> tuning = coll::parse_tuning(input, kProcessor);
  if (tuning.ok()) {
    Result<coll::Tuning> again = coll::parse_tuning(coll::format_tuning(*tuning, kProcessor), kProcessor);
    insist(again.ok() && again->digest() == tuning->digest());
  }
  return tuning.ok();
}

// ---- Wires

template <class Record>
bool record(std::string_view input) {
  const std::optional<Record> decoded = Record::decode(input);
  if (decoded) {
    const std::optional<Record> again = Record::decode(decoded->encode());
    insist(again && again->encode() == decoded->encode());
  }
  return decoded.has_value();
}

bool frames(std::string_view input) {
  constexpr std::size_t kMostBodyBytes = 64;
  FramedSocket socket(Feed(input).ours, kMostBodyBytes);
  while (!socket.has_ended()) {
    socket.exchange();
    const std::optional<SocketFrame> frame = socket.next();
    insist(!frame || frame->body.size() <= kMostBodyBytes);
  }
  return socket.was_closed();
}

bool join_hello(std::string_view input) {
  return joining::answer_hello(input).ok();
}

bool join_values(std::string_view input) {
  return joining::Value::decode_all(input).has_value();
}

bool card(std::string_view input) {
  Result<Card> decoded = Card::decode(input);
  insist(!decoded.ok() || check_settings_agree(*decoded, *decoded).ok());
  return decoded.ok();
}

bool port_address(std::string_view input) {
  const std::optional<watch::Address> address = watch::Address::parse(input);
  insist(!address || watch::Address::parse(address->text()));
  return address.has_value();
}

bool reply(std::string_view input) {
  return watch::decode_reply(input).ok();
}

bool report(std::string_view input) {
  const std::optional<watch::Report> decoded = watch::Report::decode(input);
  if (decoded) {
    watch::Findings findings{.size = kRanks};
    findings.reports[decoded->rank] = *decoded;
    insist(!watch::diagnose(findings).empty());
  }
  return record<watch::Report>(input);
}

bool layout(std::string_view input) {
  Result<LayoutPtr> decoded = decode_layout(bytes_of_text(input));
  insist(!decoded.ok() || decode_layout(encode_layout(**decoded)).ok());
  return decoded.ok();
}

bool ucx_frame(std::string_view input) {
  const Bytes bytes = bytes_of_text(input);
  if (!ucx::is_well_formed({}, bytes, false) && !ucx::is_well_formed(bytes, {}, true)) {
    return false;
  }
  const auto frame = read_as<ucx::Frame>(bytes);
  insist(frame.payload_offset() <= bytes.size() && frame.handler < kHandlerCount);
  return true;
}

std::string good_layout() {
  const LayoutPtr block = *vector_layout(**bytes_layout(4), 3, 2, 20);
  const std::array<LayoutBlock, 2> blocks{{{.offset = 0, .count = 2}, {.offset = 400, .count = 1}}};
  return std::string(text_of(encode_layout(**indexed_layout(*block, blocks))));
}

std::string good_ucx_frame(ucx::Frame::Kind kind) {
  return std::string(text_of(bytes_of(ucx::Frame{.kind = kind, .header_bytes = 24}))) + std::string(32, 'x');
}

}  // namespace

std::vector<Parser> all_parsers() {
  using namespace std::chrono_literals;
  const joining::Terms terms = joining::Terms::asked_by(Settings());
  const watch::Report waiting{.state = watch::Report::State::kWaiting,
                              .host = "a",
                              .duration = 2s,
                              .what = "receive from rank 1",
                              .awaited = {1, 0}};
  return {
      {"pmi_line", pmi_line, {"cmd=put kvsname=job key=a value=b", "cmd=abort exitcode=3 message=no luck"}},
      {"pmi_requests",
       pmi_requests,
       {"cmd=init pmi_version=1\ncmd=get_maxes\ncmd=put key=a value=b\ncmd=barrier_in\ncmd=get key=a\n"
        "cmd=weft_handles_errors\ncmd=weft_has_recovered\ncmd=finalize\n",
        "cmd=init pmi_version=1\ncmd=abort exitcode=7 weft_words=6869\n"}},
      {"pmi_mapping", pmi_mapping, {"(vector,(0,2,2),(2,1,1))"}},
      {"host_list", hosts<launcher::parse_host_list>, {"a:2,me@b.example,10.0.0.1:4"}},
      {"hostfile", hosts<launcher::parse_hostfile>, {"\xef\xbb\xbf# ours\r\na:2\n\nb slots=2 max_slots=4\n"}},
      {"tuning_file",
       tuning_file,
       {"weft-tuning 1\nprocessor Some CPU\ngpu Some GPU\n4 1 allreduce 64 ring # why\n2 2 scan 0 chain\n"
        "4 1 stream-allreduce 64 nccl\nend\n"}},
      {"frames", frames, {std::string("\3\0\0\0\1abc\0\0\0\0\2", 13)}},
      {"join_hello", join_hello, {joining::make_hello()}},
      {"join_enrolment", record<joining::Enrolment>, {joining::Enrolment{1, terms, {0, 0, 1}}.encode()}},
      {"join_welcome", record<joining::Welcome>, {joining::Welcome{7, terms, {{0, 1}, {0}}}.encode()}},
      {"join_values",
       join_values,
       {joining::Value{0, "card", "a"}.encode() + joining::Value{1, "k"}.encode()}},
      {"card", card, {Card{.agreed_settings = "A=b\nC=d", .near_address = "n", .far_address = "f"}.encode()}},
      {"port_address", port_address, {watch::Address{1, 2, {3, 4}, SocketAddress::loopback()}.text()}},
      {"watch_hello", record<watch::Hello>, {watch::Hello{{1, 2}, watch::Identity{}}.encode()}},
      {"watch_notice", record<watch::Notice>, {watch::Notice{.text = "why"}.encode()}},
      {"watch_report", report, {waiting.encode()}},
      {"watch_request", record<watch::Request>, {watch::Request{"name", "value", 3}.encode()}},
      {"watch_reply", reply, {watch::encode_reply(std::string_view("port"))}},
      {"layout", layout, {good_layout()}},
      {"ucx_frame",
       ucx_frame,
       {good_ucx_frame(ucx::Frame::Kind::kMessage), good_ucx_frame(ucx::Frame::Kind::kRedirected)}},
  };
}

}  // namespace weft::test
