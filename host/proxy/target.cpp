#include "host/proxy/target.h"

#include "host/proxy/host_access.h"
#include "host/rma/window.h"

namespace weft::proxy {
namespace {

bool is_atomic(const Record& record) {
  return record.kind == Record::Kind::kAtomic || record.kind == Record::Kind::kFetchingAtomic;
}

bool is_inside(const Record& record, const Member::Region& region) {
  return record.offset <= region.size_bytes && record.size_bytes <= region.size_bytes - record.offset;
}

bool is_aligned_element(const Record& record, const Member::Region& region) {
  const AtomicDetail detail(record.detail);
  return detail.is_valid() && record.size_bytes == detail.size_bytes() &&
         (reinterpret_cast<std::uintptr_t>(region.memory + record.offset) & (record.size_bytes - 1)) == 0;
}

OrderRing::Atomic atomic_of(const Record& record, const std::byte* operands) {
  return {record.detail, word_at(operands, 0), word_at(operands, 1)};
}

// Calls `visit(address, operands)` for up to `most` records that have the shape of `like`, lie in the region
// and are aligned if they have to be. Gives their number.
template <class Visitor>
std::size_t for_each_repeat(const Record& like, Bytes records, std::size_t most, const Member::Region& region,
                            Visitor visit) {
  const std::uint64_t shape = like.shape();
  const std::size_t wire_bytes = like.wire_bytes();
  const std::uint64_t last_offset = region.size_bytes - like.size_bytes;
  const std::uintptr_t misalignment = is_atomic(like) ? like.size_bytes - 1 : 0;
  std::byte* const memory = region.memory;
  const std::size_t limit = std::min(most, records.size() / wire_bytes);
  std::size_t count = 0;
  for (const std::byte* next = records.data(); count < limit; ++count, next += wire_bytes) {
    const std::uint64_t offset = word_at(next, 1);
    if (word_at(next, 0) != shape || offset > last_offset ||
        (reinterpret_cast<std::uintptr_t>(memory + offset) & misalignment) != 0) {
      break;
    }
    visit(memory + offset, next + sizeof(Record));
  }
  return count;
}

}  // namespace

void Target::add_window(std::uint32_t number, const Member::Region& region) {
  if (number >= windows_.size()) {
    windows_.resize(number + 1);
  }
  is_open_to_network_ |= region.least_reference_bytes != UINT32_MAX;
  const std::shared_ptr<rma::Window*> watched = region.window.lock();
  Window& window = windows_[number];
  window = {
      .region = region, .is_present = region.is_on_host || core_.orders, .is_watched = watched != nullptr};
  if (!region.is_on_host) {
    return;
  }
  if (watched == nullptr && own_control_ == nullptr) {
    own_control_ = std::make_unique<rma::Control>();
  }
  window.control = watched != nullptr ? &(*watched)->control() : own_control_.get();
}

void Target::remove_window(std::uint32_t number) {
  if (number < windows_.size()) {
    windows_[number] = {};
  }
}

// ---- One record

inline bool Target::access_gpu(Source& source, const Record& record, const std::byte* operands,
                               std::byte* address) {
  OrderRing& orders = *core_.orders;
  const std::uint64_t after = source.fenced_order_end;
  std::size_t served = source.served_bytes;
  while (served < record.size_bytes) {
    const std::size_t rest = record.size_bytes - served;
    std::size_t piece = 0;
    if (record.kind == Record::Kind::kPut) [[likely]] {
      piece = orders.write(address + served, {operands + served, rest}, after);
    } else if (record.kind == Record::Kind::kGet) {
      piece = orders.read(address + served, rest, source.rank, after);
    } else {
      const int reader = record.kind == Record::Kind::kAtomic ? OrderRing::kNoReader : source.rank;
      piece = orders.update(address, atomic_of(record, operands), reader, after) ? rest : 0;
    }
    if (piece == 0) [[unlikely]] {
      source.served_bytes = served;
      return false;
    }
    served += piece;
  }
  source.served_bytes = 0;
  source.order_end = orders.added();
  if (record.result_bytes() != 0) {
    source.results_order_end = source.order_end;
  }
  return true;
}

bool Target::access_host(Source& source, const Record& record, const std::byte* operands,
                         const Window& window) {
  const std::size_t result_bytes = record.result_bytes();
  if (!has_retired(source.fenced_order_end) ||
      (result_bytes != 0 && !has_retired(source.results_order_end))) {
    return false;
  }
  std::byte* const address = window.region.memory + record.offset;
  std::byte* const result = result_bytes != 0 ? source.results.extend(result_bytes) : nullptr;
  if (record.kind == Record::Kind::kPut) {
    write_to_host(address, {operands, record.size_bytes});
  } else if (record.kind == Record::Kind::kGet) {
    read_from_host(address, {result, result_bytes});
  } else {
    update_on_host(*window.control, address, atomic_of(record, operands), result);
  }
  return true;
}

inline bool Target::access(Source& source, const Record& record, const std::byte* operands) {
  if (record.window >= windows_.size()) [[unlikely]] {
    return refuse(source, record);
  }
  const Window& window = windows_[record.window];
  const Member::Region& region = window.region;
  if (!window.is_present || (window.is_watched && region.window.expired()) || !is_inside(record, region) ||
      (is_atomic(record) && !is_aligned_element(record, region))) [[unlikely]] {
    return refuse(source, record);
  }
  return region.is_on_host ? access_host(source, record, operands, window)
                           : access_gpu(source, record, operands, region.memory + record.offset);
}

bool Target::signal(Source& source, const Record& record, std::uint64_t value) {
  if (core_.gpu == nullptr || record.offset >= core_.gpu->memory().signals.size() ||
      !is_change(record.detail)) {
    return refuse(source, record);
  }
  abi::u64* const address = core_.gpu->memory().signals.data() + record.offset;
  if (!core_.orders->signal(address, static_cast<abi::Change>(record.detail), value,
                            source.fenced_order_end)) {
    return false;
  }
  source.order_end = core_.orders->added();
  return true;
}

inline bool Target::serve_record(Source& source, const Record& record, const std::byte* operands) {
  switch (record.kind) {
    case Record::Kind::kPut:
    case Record::Kind::kGet:
    case Record::Kind::kAtomic:
    case Record::Kind::kFetchingAtomic:
      return access(source, record, operands);
    case Record::Kind::kSignal:
      return signal(source, record, word_at(operands, 0));
    case Record::Kind::kFence:
      source.fenced_order_end = source.order_end;
      return true;
    case Record::Kind::kNetworkWrote:
      return core_.flush_network_writes();
    case Record::Kind::kHostFlushed:
      return !is_open_to_network_ || core_.flush_network_writes();
  }
  return refuse(source, record);
}

bool Target::refuse(const Source& source, const Record& record) {
  const auto fail = [&](Code code, const auto&... pieces) {
    core_.fail(error(code, "rank ", source.rank, pieces...));
    return false;
  };
  if (record.kind == Record::Kind::kSignal && core_.gpu == nullptr) {
    return fail(Code::kUnsupported, " changed a signal of rank ", core_.rank,
                ", which has none: it joined the team with no CUDA context");
  }
  if (record.kind == Record::Kind::kSignal) {
    return fail(Code::kInvalidArgument, " changed signal ", record.offset, " of rank ", core_.rank,
                ", which has no such signal");
  }
  if (record.kind > Record::Kind::kSignal) {
    return fail(Code::kSystem, " sent a record that rank ", core_.rank, " cannot read");
  }
  const char* verb = record.kind == Record::Kind::kPut ? " put " : is_atomic(record) ? " updated " : " got ";
  const std::string access = concat(verb, record.size_bytes, " bytes at offset ", record.offset,
                                    " of window ", record.window, " in rank ", core_.rank);
  const Window* window = record.window < windows_.size() ? &windows_[record.window] : nullptr;
  if (window == nullptr || !window->is_present || (window->is_watched && window->region.window.expired())) {
    return fail(Code::kMisuse, access, ", which no longer has that window");
  }
  if (!is_inside(record, window->region)) {
    return fail(Code::kOutOfRange, access, ", whose region has only ", window->region.size_bytes, " bytes");
  }
  return fail(Code::kInvalidArgument, access, ", where they are not aligned");
}

// ---- Streams

std::size_t Target::serve_repeats(Source& source, const Record& record, Bytes records) {
  const bool is_store =
      record.kind == Record::Kind::kPut && record.size_bytes != 0 && record.size_bytes <= sizeof(abi::u64);
  if (!is_store && record.kind != Record::Kind::kAtomic) {
    return 0;
  }
  const Member::Region& region = windows_[record.window].region;
  if (region.is_on_host) {
    const auto store = [size_bytes = record.size_bytes](std::byte* address, const std::byte* operands) {
      write_to_host(address, {operands, size_bytes});
    };
    return record.wire_bytes() *
           for_each_repeat(record, records, is_store ? records.size() : 0, region, store);
  }
  const abi::Order::Kind kind = is_store ? abi::Order::Kind::kStore : abi::Order::Kind::kAtomic;
  const abi::u32 size_bytes = record.size_bytes;
  const abi::u8 detail = is_store ? static_cast<abi::u8>(size_bytes) : record.detail;
  const std::span<abi::Order> room = core_.orders->room();
  const auto add = [=, order = room.data()](std::byte* address, const std::byte* operands) mutable {
    *order++ = {kind,
                detail,
                0,
                size_bytes,
                reinterpret_cast<abi::u8*>(address),
                word_at(operands, 0),
                is_store ? 0 : word_at(operands, 1)};
  };
  const std::size_t count = for_each_repeat(record, records, room.size(), region, add);
  core_.orders->add_filled(count);
  source.order_end = core_.orders->added();
  return count * record.wire_bytes();
}

std::size_t Target::serve(Source& source, Bytes records) {
  std::size_t served = 0;
  std::uint64_t place = source.served_place;
  while (served < records.size()) {
    const Bytes rest = records.subspan(served);
    const Record record = rest.size() >= sizeof(Record) ? read_as<Record>(rest) : Record();
    if (record.wire_bytes() > rest.size()) [[unlikely]] {
      refuse(source, Record());
      break;
    }
    if (!serve_record(source, record, rest.data() + sizeof(Record))) [[unlikely]] {
      break;
    }
    served += record.wire_bytes();
    place += record.cost();
    if (records.size() - served >= sizeof(Record) && word_at(&records[served], 0) == record.shape()) {
      const std::size_t repeated = serve_repeats(source, record, records.subspan(served));
      served += repeated;
      place += repeated;
    }
  }
  if (place != source.served_place) {
    source.served_place = place;
    source.milestones.push({source.order_end, place});
  }
  return served;
}

void Target::on_batch(int rank, Bytes records) {
  std::unique_ptr<Source>& source = sources_[static_cast<std::size_t>(rank)];
  if (source == nullptr) {
    source = std::make_unique<Source>();
    source->rank = rank;
  }
  if (!std::exchange(source->is_busy, true)) {
    busy_.push_back(source.get());
  }
  const std::size_t served = source->held.empty() ? serve(*source, records) : 0;
  source->held.push_all(records.subspan(served));
}

// Only the message with the last results may acknowledge their records.
bool Target::reply(Source& source) {
  const std::size_t most_bytes = core_.lane.max_payload_bytes(core_.peer(source.rank));
  bool happened = false;
  while (!source.results.empty() || source.reported_place != source.finished_place) {
    const Bytes results = source.results.all().first(std::min(source.results.size(), most_bytes));
    const bool is_last = results.size() == source.results.size();
    const std::uint64_t place = is_last ? source.finished_place : source.reported_place;
    if (!core_.try_send(source.rank, Header::Type::kReply, place, results)) {
      break;
    }
    source.results.pop(results.size());
    source.reported_place = place;
    happened = true;
  }
  return happened;
}

bool Target::advance(Source& source) {
  const std::size_t served = source.held.empty() ? 0 : serve(source, source.held.all());
  source.held.pop(served);
  for (; !source.milestones.empty() && has_retired(source.milestones.front().order_end);
       source.milestones.pop()) {
    source.finished_place = source.milestones.front().place;
  }
  const bool has_replied = reply(source);
  source.is_busy = !source.held.empty() || source.reported_place != source.served_place;
  return served != 0 || has_replied;
}

bool Target::advance() {
  const auto deliver = [&](int reader, Bytes result) {
    (reader == Core::kOwnReader ? core_.own_reads : sources_[static_cast<std::size_t>(reader)]->results)
        .push_all(result);
  };
  const bool has_new_room = core_.orders && core_.orders->retire(deliver);
  bool happened = has_new_room;
  for (Source* source : busy_) {
    happened |= !core_.has_failed() && advance(*source);
  }
  std::erase_if(busy_, [](const Source* source) { return !source->is_busy; });
  if (has_new_room && busy_.size() > 1) {
    std::rotate(busy_.begin(), busy_.begin() + 1, busy_.end());  // the sources take turns to be first
  }
  return happened;
}

}  // namespace weft::proxy
