#include "tests/host/transport/suite.h"

namespace weft::test {
namespace {

// A name starts with the ctest test that runs it.
std::vector<Variant> variants() {
  constexpr std::int64_t kTinyRingBytes = 16 * kKiB;
  std::vector<Variant> all = {
      {"shm_default", {}},
      {"shm_tiny_rings", {.settings = {.shm_rings = 2, .shm_ring_bytes = kTinyRingBytes}, .seed = 2}},
      {"shm_inbox_only", {.settings = {.shm_rings = 0}, .seed = 3}},
      {"shm_two_copies", {.settings = {.shm_ring_bytes = kTinyRingBytes, .shm_single_copy = 0}, .seed = 4}},
      {"ucx_only", {.network = Network::kUcx, .seed = 5}},
      {"ucx_between_nodes", {.network = Network::kNodesOverUcx, .seed = 6}},
      {"test_between_nodes", {.network = Network::kNodesOverTest, .seed = 7}},
  };
  for (const std::uint64_t seed : {8, 9, 10}) {
    all.push_back({concat("test_seed_", seed), {.network = Network::kTest, .seed = seed}});
  }
  std::erase_if(all, [](const Variant& variant) { return !is_built(variant.options.network); });
  return all;
}

}  // namespace

INSTANTIATE_TEST_SUITE_P(, EveryTransport, testing::ValuesIn(variants()), testing::PrintToStringParamName());

std::ostream& operator<<(std::ostream& stream, const Variant& variant) {
  return stream << variant.name;
}

Recorder::Recorder(Member& member) : member_(member) {
  member.lane().set_handler(kId, *this);
  member.meet();
}

void Recorder::wait_for(std::size_t count) {
  member_.progress_until([&] { return entries.size() >= count; });
}

void Recorder::on_message(Peer source, const Message& message) {
  record(source,
         {.header = std::string(text_of(message.header)), .payload = std::string(text_of(message.payload))});
}

void Recorder::on_offer(Peer source, Bytes header, const Offer& offer) {
  record(source, {.header = std::string(text_of(header)), .offer = offer});
}

void Recorder::record(Peer source, Entry entry) {
  entry.source = member_.group().rank_of(source).value_or(-1);
  entries.push_back(std::move(entry));
  if (react) {
    react(entries.back());
  }
}

Message message_of(const std::string& header, const std::string& payload) {
  return {Recorder::kId, bytes_of_text(header), bytes_of_text(payload)};
}

Status finish(Member& member, const Completion& completion) {
  member.progress_until([&] { return completion.done(); });
  return completion.status();
}

Status send(Member& member, int destination, int tag, const std::string& payload, SendMode mode) {
  SendRequest request;
  member.messenger().send(member.world(), destination, tag, buffer_of(payload), request, mode);
  return member.lane().wait(request);
}

Status receive(Member& member, int source, int tag, std::string& buffer) {
  ReceiveRequest request;
  member.messenger().receive(member.world(), source, tag, buffer_of(buffer), request);
  Status status = member.lane().wait(request);
  buffer.resize(request.arrival().size_bytes);
  return status;
}

testing::AssertionResult receives(Member& member, int source, int tag, const std::string& expected) {
  std::string buffer(expected.size() + 1, '?');
  if (const Status status = receive(member, source, tag, buffer); !status.ok()) {
    return succeeds(status);
  }
  if (buffer != expected) {
    return testing::AssertionFailure()
           << "got " << buffer.size() << " bytes that are not the " << expected.size() << " that were sent";
  }
  return testing::AssertionSuccess();
}

}  // namespace weft::test
