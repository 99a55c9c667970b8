#include "host/proxy/kernel_origin.h"

namespace weft::proxy {
namespace {

// After this many cells, replies and other work have their turn.
constexpr std::uint64_t kMostCellsAtOnce = 1024;

// A handler runs only when its process lets it, which may be after this kernel has ended. So the ring backs
// up only once about this much waits for the active messages' credits.
constexpr std::size_t kMostQueuedMessageBytes = 64 * kMiB;
constexpr std::size_t kQueuedMessageOverheadBytes = 512;

constexpr std::size_t kMostHandlers = std::size_t{1} << (abi::kCellsShift - abi::kObjectShift);

[[gnu::always_inline]] inline bool put_value(Stream& stream, const KernelRequest& request) {
  std::byte* operand =
      stream.outbox.add({Record::Kind::kPut, 0, request.object, request.detail, request.offset});
  if (operand == nullptr) [[unlikely]] {
    return false;
  }
  std::memcpy(operand, &request.first, sizeof(request.first));
  return true;
}

bool signal(Stream& stream, const KernelRequest& request) {
  return Streams::signal(stream, request.detail, request.offset, request.first);
}

// What the counters call its size.
std::size_t moved_bytes(const KernelRequest& request) {
  switch (request.kind) {
    case abi::Kind::kPutValue:
    case abi::Kind::kGetValue:
      return request.detail;
    case abi::Kind::kPutValueAndSignal:
      return request.put_half().detail;
    case abi::Kind::kAtomic:
      return AtomicDetail(request.detail).size_bytes();
    case abi::Kind::kMessage:
      return request.first + request.second;
    case abi::Kind::kSignal:
    case abi::Kind::kFence:
    case abi::Kind::kQuiet:
      return 0;
    default:
      return request.first;
  }
}

}  // namespace

Result<std::uint32_t> KernelOrigin::add_handler(am::HandlerKey key, am::Kind kind) {
  if (kind != am::Kind::kShort && kind != am::Kind::kMedium) {
    return error(Code::kUnsupported, "a kernel sends only short and medium messages");
  }
  for (std::uint32_t number = 0; number < handlers_.size(); ++number) {
    if (handlers_[number].key == key && handlers_[number].kind == kind) {
      return number;
    }
  }
  if (handlers_.size() == kMostHandlers) {
    return error(Code::kOutOfResources, "a team's kernels can send to ", kMostHandlers, " handlers at most");
  }
  handlers_.push_back({key, kind});
  return static_cast<std::uint32_t>(handlers_.size() - 1);
}

inline bool KernelOrigin::carry_out(const KernelRequest& request) {
  if (request.kind == abi::Kind::kFence) {
    streams_.fence();
    return true;
  }
  if (request.kind == abi::Kind::kQuiet) {
    return start_quiet(request);
  }
  Stream* stream = streams_.open(request.rank);
  if (stream == nullptr) [[unlikely]] {
    return false;
  }
  switch (request.kind) {
    case abi::Kind::kPutValue:
      return put_value(*stream, request);
    case abi::Kind::kPut:
      return put(*stream, request);
    case abi::Kind::kGetValue:
      return get(*stream, request, {ring_.value_of(request), request.detail});
    case abi::Kind::kGet:
      return get(*stream, request, {ring_.cells_of(request) + request.second, request.first});
    case abi::Kind::kAtomic:
      return update(*stream, request);
    case abi::Kind::kSignal:
      return signal(*stream, request);
    case abi::Kind::kPutValueAndSignal:
      return put_value_and_signal(*stream, request);
    case abi::Kind::kMessage:
      return send_message(*stream, request);
    default:
      return transfer_by_reference(*stream, request);
  }
}

bool KernelOrigin::take_requests() {
  const std::uint64_t first_ticket = ring_.next_ticket();
  const int size = core_.size();
  const Observer& observer = core_.lane.observer();
  KernelRequest request;
  while (ring_.next_ticket() - first_ticket < kMostCellsAtOnce && ring_.peek(request)) {
    if (!ring_.is_valid(request, size)) [[unlikely]] {
      return reject(request);
    }
    if (!carry_out(request)) [[unlikely]] {
      break;
    }
    ring_.pass(request);
    const std::size_t repeats = ring_.repeats(request) ? take_repeats(request) : 0;
    if (observer.is_on()) [[unlikely]] {
      note(request, 1 + repeats);
    }
  }
  return ring_.next_ticket() != first_ticket;
}

std::size_t KernelOrigin::take_repeats(const KernelRequest& request) {
  const bool is_put = request.kind == abi::Kind::kPutValue;
  if ((!is_put && request.kind != abi::Kind::kAtomic) || request.holds || request.cells != 1) {
    return 0;
  }
  const Record record = is_put ? Record{Record::Kind::kPut, 0, request.object, request.detail}
                               : Record{Record::Kind::kAtomic, request.detail, request.object,
                                        AtomicDetail(request.detail).size_bytes()};
  const std::size_t wire_bytes = record.wire_bytes();
  Outbox& outbox = streams_.open(request.rank)->outbox;
  const std::span<std::byte> room = outbox.room();
  const auto add = [=, place = room.data(), shape = record.shape()](std::uint64_t offset, std::uint64_t first,
                                                                    std::uint64_t second) mutable {
    store_word(place, 0, shape);
    store_word(place, 1, offset);
    store_word(place, 2, first);
    if (!is_put) {
      store_word(place, 3, second);
    }
    place += wire_bytes;
  };
  const std::size_t count = ring_.pass_repeats(request, room.size() / wire_bytes, add);
  outbox.add_filled(count * wire_bytes);
  return count;
}

void KernelOrigin::note(const KernelRequest& request, std::size_t count) {
  const bool has_target = request.kind != abi::Kind::kFence && request.kind != abi::Kind::kQuiet;
  const Peer peer = core_.peer(has_target ? request.rank : core_.rank);
  for (std::size_t noted = 0; noted < count; ++noted) {
    core_.lane.observer().note(peer, Protocol::kKernelRequest, moved_bytes(request));
  }
}

bool KernelOrigin::put(Stream& stream, const KernelRequest& request) {
  const Bytes data(ring_.cells_of(request) + request.second, request.first);
  added_bytes_ +=
      Streams::put(stream, request.object, request.offset + added_bytes_, data.subspan(added_bytes_));
  if (added_bytes_ != data.size()) {
    return false;
  }
  added_bytes_ = 0;
  return true;
}

bool KernelOrigin::put_value_and_signal(Stream& stream, const KernelRequest& request) {
  if (const KernelRequest put = request.put_half(); added_bytes_ == 0 && put_value(stream, put)) {
    added_bytes_ = put.detail;
  }
  if (added_bytes_ == 0 || !signal(stream, request.signal_half())) {
    return false;
  }
  added_bytes_ = 0;
  return true;
}

bool KernelOrigin::get(Stream& stream, const KernelRequest& request, const Destination& whole) {
  if (whole.size_bytes == 0 && request.holds) {
    ring_.answer(request.ticket);
  }
  const Destination rest{whole.address + added_bytes_, whole.size_bytes - added_bytes_, whole.is_on_gpu,
                         request.holds ? request.ticket : Destination::kNoTicket};
  added_bytes_ += Streams::get(stream, request.object, request.offset + added_bytes_, rest);
  if (added_bytes_ != whole.size_bytes) {
    return false;
  }
  added_bytes_ = 0;
  return true;
}

bool KernelOrigin::transfer_by_reference(Stream& stream, const KernelRequest& request) {
  if (added_bytes_ == 0 && !read_back_.has_begun()) {
    if (const References::Outcome outcome = references_.start(stream, request);
        outcome != References::Outcome::kNoWay) {
      return outcome == References::Outcome::kStarted;
    }
  }
  if (request.kind == abi::Kind::kGetTo) {
    auto* const address = std::bit_cast<std::byte*>(request.second);
    return get(stream, request, {.address = address, .size_bytes = request.first, .is_on_gpu = true});
  }
  const bool is_free = read_back_.put(stream, request);
  if (is_free && request.holds) {
    ring_.answer(request.ticket);
  }
  return is_free;
}

bool KernelOrigin::update(Stream& stream, const KernelRequest& request) {
  const std::uint32_t size_bytes = AtomicDetail(request.detail).size_bytes();
  const Record::Kind kind = request.holds ? Record::Kind::kFetchingAtomic : Record::Kind::kAtomic;
  std::byte* operands = stream.outbox.add({kind, request.detail, request.object, size_bytes, request.offset});
  if (operands == nullptr) {
    return false;
  }
  const std::array values{request.first, request.second};
  std::memcpy(operands, values.data(), sizeof(values));
  if (request.holds) {
    stream.destinations.push(
        {.address = ring_.value_of(request), .size_bytes = size_bytes, .ticket = request.ticket});
  }
  return true;
}

// The proxy runs inside progress, where the service queues what has no credit.
bool KernelOrigin::send_message(Stream& stream, const KernelRequest& request) {
  if (request.object >= handlers_.size() || request.first > am::kMaxArgumentBytes ||
      (handlers_[request.object].kind == am::Kind::kShort && request.second != 0)) {
    reject(request);
    return false;
  }
  const std::size_t queued_bytes =
      active_messages_.queued_requests() * (request.second + kQueuedMessageOverheadBytes);
  if (!stream.outbox.has_reached(stream.fenced_place) || queued_bytes >= kMostQueuedMessageBytes) {
    return false;
  }
  const std::byte* cells = ring_.cells_of(request);
  am::Call call{.handler = handlers_[request.object].key,
                .kind = handlers_[request.object].kind,
                .arguments = {cells, request.first},
                .payload = Buffer::host(cells + message_payload_offset(request.first), request.second)};
  const Result<bool> sent = active_messages_.send({core_.peer(request.rank), core_.rank, request.rank}, call);
  if (!sent.ok()) {
    core_.fail(sent.status().within(
        concat("a kernel of rank ", core_.rank, " sent a message to rank ", request.rank)));
  }
  return sent.ok();
}

bool KernelOrigin::start_quiet(const KernelRequest& request) {
  if (!streams_.finish_detours()) {
    return false;
  }
  quiets_.push({streams_.start_quiet(), request.ticket});
  return true;
}

bool KernelOrigin::answer_quiets() {
  bool happened = false;
  for (; !quiets_.empty() && streams_.has_finished(quiets_.front().number); quiets_.pop()) {
    ring_.answer(quiets_.front().ticket);
    happened = true;
  }
  return happened;
}

bool KernelOrigin::reject(const KernelRequest& request) {
  core_.fail(error(Code::kInvalidArgument, "a kernel of rank ", core_.rank,
                   " wrote a request that makes no sense (kind ", static_cast<int>(request.kind), ", rank ",
                   request.rank, ", ", request.cells,
                   " cells); a stray store may have hit its queue or its handle"));
  return true;
}

}  // namespace weft::proxy
