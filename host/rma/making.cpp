// A window is made in all-gathers, each of which also spreads a failure to all ranks:
//
//   1. every rank's wish: the kind, its size and its unit
//   2. where memory is allocated: the handle of one segment for each node, made by the node's first rank
//   3. that every rank has mapped its segment and is ready for requests
//
// A segment holds the controls of the node's ranks, then their memory. Its descriptor is closed at the end.

#include "host/rma/making.h"

#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "host/base/system.h"
#include "host/messaging/setup_collectives.h"
#include "host/rma/service.h"

namespace weft::rma {
namespace {

using Kind = WindowOptions::Kind;

constexpr int kMakingTag = 0;
constexpr std::uint32_t kMostSignals = 1 << 20;

struct Wish {
  std::uint64_t size_bytes;
  std::uint64_t unit_bytes;
  std::uint32_t signal_count;
  Kind kind;
  bool contiguous;
  bool is_on_host;
};

bool allocates(Kind kind) {
  return kind == Kind::kAllocated || kind == Kind::kShared;
}

// Shared memory is handed out page by page, so asking for too much would only show as a kill much later.
Status check_machine_has(std::size_t size_bytes) {
  struct sysinfo machine {};
  if (sysinfo(&machine) == 0 && size_bytes / machine.mem_unit > machine.totalram + machine.totalswap) {
    return error(Code::kOutOfResources, "cannot allocate ", size_bytes, " bytes on a machine that has ",
                 (machine.totalram + machine.totalswap) * machine.mem_unit);
  }
  return {};
}

Status check_options(const WindowOptions& options) {
  WEFT_TRY(options.objection);
  if (options.unit_bytes == 0 || options.unit_bytes > PTRDIFF_MAX) {
    return error(Code::kInvalidArgument, "offsets cannot count units of ", options.unit_bytes, " bytes");
  }
  if (options.signal_count > kMostSignals) {
    return error(Code::kInvalidArgument, options.signal_count, " signals are more than the limit of ",
                 kMostSignals);
  }
  if (options.kind != Kind::kRegistered) {
    return allocates(options.kind) ? check_machine_has(options.size_bytes) : Status();
  }
  if (options.memory.size > PTRDIFF_MAX || (options.memory.data == nullptr && options.memory.size != 0)) {
    return error(Code::kInvalidArgument, "the ", options.memory.size, " bytes to register are not memory");
  }
  return {};
}

class Maker {
 public:
  Maker(Service& service, std::shared_ptr<const Group> group, ContextId context, const WindowOptions& options)
      : service_(service),
        lane_(service.lane()),
        options_(options),
        id_{static_cast<std::uint64_t>(context)} {
    parts_.channel = {group.get(), group->rank_of(PeerTable::self()).value(),
                      derive(context, hash_text("window"))};
    parts_.group = group;
    group_ = std::move(group);
    channel_ = parts_.channel;
  }
  Maker(const Maker&) = delete;
  Maker& operator=(const Maker&) = delete;
  ~Maker() {
    if (shared_handle_) {
      service_.neighbourhood()->withdraw(*shared_handle_);
    }
  }

  Result<Core*> make();

 private:
  template <class T>
  Result<std::vector<T>> exchange(const T& mine, const Status& outcome);
  Status learn_failure(int rank, Code code, const Status& own);

  Status prepare();
  Status exchange_wishes();
  void find_node();
  void place_privately();
  std::size_t plan_segment();
  Result<shm::SegmentHandle> make_segment(std::size_t size_bytes);
  Status map_segment(const shm::SegmentHandle& handle);

  Region& region(int rank) { return parts_.regions[static_cast<std::size_t>(rank)]; }
  std::byte* control_memory(std::size_t index_in_node) const {
    return parts_.segment.data() + index_in_node * Control::footprint(options_.signal_count);
  }

  Service& service_;
  Lane& lane_;
  const WindowOptions& options_;
  const WindowId id_;
  std::shared_ptr<const Group> group_;
  Channel channel_;
  Core::Parts parts_;
  Domain* domain_ = nullptr;
  bool contiguous_ = false;
  std::vector<int> node_;             // the ranks that map each other's memory
  std::vector<std::size_t> offsets_;  // of their memory in the segment
  std::optional<shm::SegmentHandle> shared_handle_;
};

template <class T>
Result<std::vector<T>> Maker::exchange(const T& mine, const Status& outcome) {
  struct Entry {
    T value;
    Code code;
  };
  Result<std::vector<Entry>> entries =
      setup_allgather(service_.messenger(), channel_, kMakingTag, Entry{mine, outcome.code()});
  WEFT_TRY(entries.status());
  std::vector<T> values;
  values.reserve(entries->size());
  for (const Entry& entry : *entries) {
    if (entry.code != Code::kOk) {
      return learn_failure(static_cast<int>(values.size()), entry.code, outcome);
    }
    values.push_back(entry.value);
  }
  return values;
}

Status Maker::learn_failure(int rank, Code code, const Status& own) {
  using Text = std::array<char, 256>;
  Text text{};
  own.message().copy(text.data(), text.size() - 1);
  Result<std::vector<Text>> texts = setup_allgather(service_.messenger(), channel_, kMakingTag, text);
  WEFT_TRY(own);
  WEFT_TRY(texts.status());
  return error(code, "rank ", rank,
               " cannot make its part: ", (*texts)[static_cast<std::size_t>(rank)].data());
}

Status Maker::prepare() {
  WEFT_TRY(check_options(options_));
  Result<Domain*> domain = find_domain(options_.kind == Kind::kRegistered ? options_.memory : Buffer());
  WEFT_TRY(domain.status());
  domain_ = *domain;
  return {};
}

Status Maker::exchange_wishes() {
  const Status prepared = prepare();
  const std::size_t registered_bytes = options_.kind == Kind::kRegistered ? options_.memory.size : 0;
  const Wish mine{allocates(options_.kind) ? options_.size_bytes : registered_bytes,
                  options_.unit_bytes,
                  options_.signal_count,
                  options_.kind,
                  options_.contiguous,
                  domain_ == nullptr};
  Result<std::vector<Wish>> wishes = exchange(mine, prepared);
  WEFT_TRY(wishes.status());
  for (const Wish& wish : *wishes) {
    const std::size_t rank = parts_.regions.size();
    if (wish.kind != mine.kind) {
      return error(Code::kMismatch, "ranks ", channel_.rank, " and ", rank,
                   " make different kinds of window");
    }
    if (wish.signal_count != mine.signal_count) {
      return error(Code::kMismatch, "rank ", channel_.rank, " asks for ", mine.signal_count,
                   " signals, but rank ", rank, " for ", wish.signal_count);
    }
    contiguous_ |= wish.kind == Kind::kShared && wish.contiguous;
    parts_.regions.push_back(
        {.size_bytes = wish.size_bytes, .unit_bytes = wish.unit_bytes, .is_on_host = wish.is_on_host});
  }
  parts_.is_dynamic = options_.kind == Kind::kDynamic;
  parts_.signal_count = options_.signal_count;
  return {};
}

void Maker::find_node() {
  const bool maps_neighbours = allocates(options_.kind) && service_.neighbourhood() != nullptr;
  for (int rank = 0; rank < group_->size(); ++rank) {
    if (rank == channel_.rank ||
        (maps_neighbours && lane_.peers()[(*group_)[rank]].node == lane_.card().node)) {
      node_.push_back(rank);
    }
  }
}

void Maker::place_privately() {
  std::vector<std::byte>& storage = parts_.private_control;
  storage.resize(Control::footprint(options_.signal_count) + alignof(Control));
  const std::size_t address = round_up(reinterpret_cast<std::uintptr_t>(storage.data()), alignof(Control));
  region(channel_.rank).control = Control::make_in(reinterpret_cast<std::byte*>(address));
  region(channel_.rank).memory = options_.kind == Kind::kRegistered ? options_.memory.data : nullptr;
  region(channel_.rank).domain = domain_;
}

// Where they need not touch, regions have pages of their own, which then lie next to their ranks.
std::size_t Maker::plan_segment() {
  const auto page_bytes = static_cast<std::size_t>(getpagesize());
  std::size_t end = round_up(node_.size() * Control::footprint(options_.signal_count), page_bytes);
  for (const int rank : node_) {
    offsets_.push_back(contiguous_ ? end : round_up(end, page_bytes));
    end = offsets_.back() + region(rank).size_bytes;
  }
  return end;
}

Result<shm::SegmentHandle> Maker::make_segment(std::size_t size_bytes) {
  WEFT_TRY(check_machine_has(size_bytes));
  if (node_.size() == 1) {
    Result<Descriptor> file = shm::Segment::create_file(random_bits(), size_bytes);
    WEFT_TRY(file.status());
    Result<shm::Segment> segment = shm::Segment::map(*file, size_bytes);
    WEFT_TRY(segment.status());
    parts_.segment = std::move(*segment);
  } else {
    Result<shm::Neighbourhood::Shared> shared = service_.neighbourhood()->share(size_bytes);
    WEFT_TRY(shared.status());
    parts_.segment = std::move(shared->segment);
    shared_handle_ = shared->handle;
  }
  for (std::size_t index = 0; index < node_.size(); ++index) {
    Control::make_in(control_memory(index));
  }
  return shared_handle_.value_or(shm::SegmentHandle());
}

Status Maker::map_segment(const shm::SegmentHandle& handle) {
  for (const int rank : node_) {
    if (const Peer peer = (*group_)[rank]; rank != channel_.rank) {
      lane_.watch(peer);
      WEFT_TRY(lane_.peers().departure(peer));
      if (!service_.neighbourhood()->has(peer)) {
        return error(Code::kPeerDied, lane_.peers().name(peer), " has died");  // the lane hears of it later
      }
      region(rank).doorbell = service_.neighbourhood()->doorbell(peer);
    }
  }
  if (node_.front() != channel_.rank) {
    Result<shm::Segment> segment = service_.neighbourhood()->open_shared((*group_)[node_.front()], handle);
    WEFT_TRY(segment.status());
    parts_.segment = std::move(*segment);
  }
  for (std::size_t index = 0; index < node_.size(); ++index) {
    region(node_[index]).control = reinterpret_cast<Control*>(control_memory(index));
    region(node_[index]).memory = parts_.segment.data() + offsets_[index];
  }
  return {};
}

Result<Core*> Maker::make() {
  WEFT_TRY(exchange_wishes());
  find_node();
  const bool all_are_mapped = std::ssize(node_) == group_->size();
  if (options_.kind == Kind::kShared && !all_are_mapped) {
    return error(Code::kUnsupported, "only ", node_.size(), " of the ", group_->size(),
                 " ranks share memory with rank ", channel_.rank);
  }

  Status placed;
  if (allocates(options_.kind)) {
    const std::size_t size_bytes = plan_segment();
    Result<shm::SegmentHandle> made =
        node_.front() == channel_.rank ? make_segment(size_bytes) : shm::SegmentHandle();
    auto handles = exchange(made.ok() ? *made : shm::SegmentHandle(), made.status());
    WEFT_TRY(handles.status());
    placed = map_segment((*handles)[static_cast<std::size_t>(node_.front())]);
  } else {
    place_privately();
  }

  Core* core =
      placed.ok() ? &service_.adopt(std::make_unique<Core>(service_, id_, std::move(parts_))) : nullptr;
  if (Status agreed = exchange(char{}, placed).status(); !agreed.ok()) {
    if (core != nullptr) {
      service_.retire(*core);
    }
    return agreed;
  }
  if (!all_are_mapped || domain_ != nullptr) {
    lane_.need_service_thread();
  }
  return core;
}

}  // namespace

Result<Core*> make_core(Service& service, std::shared_ptr<const Group> group, ContextId context,
                        const WindowOptions& options) {
  return Maker(service, std::move(group), context, options).make();
}

}  // namespace weft::rma
