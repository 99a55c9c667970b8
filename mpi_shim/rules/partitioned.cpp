// Partitioned communication. The n-th MPI_Psend_init to a rank with a tag pairs with that rank's n-th
// MPI_Precv_init, so both derive a channel of their own without a word. On it:
//
//   sender                                       receiver
//   first start:  shape (partitions, size)  ->   from then on, each start posts a receive for each piece
//   MPI_Pready:   the piece, with its number as the tag
//
// A piece is one of the sender's partitions. The receiver's partitions may lie across them in any way.

#include "mpi_shim/rules/partitioned.h"

#include <algorithm>

#include "coll/audit/ledger.h"
#include "host/memory/copy.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/partners.h"
#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {
namespace {

constexpr int kShapeTag = std::numeric_limits<int>::max();  // no piece has this number
constexpr std::uint64_t kPartitionedSalt = 0x7061'7274'6974'696f;

struct Shape {
  std::uint64_t partitions = 0;
  std::uint64_t partition_bytes = 0;

  std::size_t size_bytes() const { return partitions * partition_bytes; }
};
static_assert(sizeof(Shape) == 16);

enum class Side : std::uint8_t { kSender, kReceiver };

// The checked arguments of either side.
struct Partitioning {
  Partner partner;
  View view;
  Shape shape;
  Channel channel;
};

Partitioning checked_partitioning(Side side, const void* buf, Integer partitions, Integer count,
                                  DatatypeHandle datatype, Integer rank, Integer tag, CommHandle comm,
                                  InfoHandle info) {
  Communicator& owner = communicator(comm);
  const char* rank_name = side == Side::kSender ? "dest" : "source";
  Partitioning call{.partner = partner_at(owner.channel(), rank, rank_name, checked_tag(tag, "tag"))};
  check_hints(info);
  check_not_negative(partitions, "partitions");
  check_count(count, "count");
  Integer total = 0;
  if (__builtin_mul_overflow(partitions, count, &total)) {
    reject_value(ErrorClass::kCount, "count", count, "which overflows for ", partitions, " partitions");
  }
  call.view = checked_view(buf, total, datatype, kOnlyBuffer);
  call.shape.partitions = static_cast<std::uint64_t>(partitions);
  call.shape.partition_bytes = partitions == 0 ? 0 : call.view.size / call.shape.partitions;

  const std::uint64_t earlier = owner.partitioned_inits[{side == Side::kSender, rank, tag}]++;
  call.channel = owner.channel();
  call.channel.context = derive(
      derive(derive(call.channel.context, kPartitionedSalt), static_cast<std::uint64_t>(tag)), earlier);
  check_not_revoked(owner.channel());
  owner.whole().ledger()->add_context(call.channel.context);
  return call;
}

// What both sides have: a transfer of the shape, and one for each piece.
template <class Transfer>
class Partitioned : public Activity {
 public:
  explicit Partitioned(const Partitioning& call) : call_(call), layout_(retain_layout(call.view)) {
    mark_done(shape_transfer_);
  }

  Status outcome() const override {
    const auto failed = std::find_if(pieces_.begin(), pieces_.end(),
                                     [](const Transfer& piece) { return !piece.status().ok(); });
    return failed != pieces_.end() ? failed->status() : shape_transfer_.status();
  }

  void cancel() override { reject(ErrorClass::kRequest, "a partitioned request cannot be cancelled"); }
  std::optional<Error> let_go() override {
    if (!is_idle()) {
      reject(ErrorClass::kRequest, "a partitioned request cannot be freed while it is active");
    }
    return {};
  }

 protected:
  Partner partner_with(int tag) const { return {&call_.channel, call_.partner.rank, tag}; }

  std::size_t checked_partition(Integer partition, std::string_view name) const {
    if (partition < 0 || partition >= static_cast<Integer>(call_.shape.partitions)) {
      reject(ErrorClass::kArg, name, " is ", partition, ", but the request has ", call_.shape.partitions,
             " partitions");
    }
    return static_cast<std::size_t>(partition);
  }

  // `offset` is where an element begins.
  View part(std::size_t offset, std::size_t size_bytes) const {
    View view = call_.view;
    view.size = size_bytes;
    const auto steps =
        static_cast<std::int64_t>(view.is_contiguous() ? offset : offset / layout_->size_bytes());
    view.origin = displace(view.origin, view.is_contiguous() ? steps : steps * layout_->extent());
    return view;
  }

  // For a round in which all pieces have been started.
  Request* first_pending() {
    while (settled_ < pieces_.size() && pieces_[settled_].done()) {
      ++settled_;
    }
    return settled_ < pieces_.size() ? &pieces_[settled_] : unless_done(shape_transfer_);
  }

  Partitioning call_;
  LayoutPtr layout_;
  Transfer shape_transfer_;
  std::vector<Transfer> pieces_;
  std::size_t settled_ = 0;  // the pieces before this one are done
};

class PartitionedSend final : public Partitioned<SendRequest> {
 public:
  explicit PartitionedSend(const Partitioning& call) : Partitioned(call) {
    if (call.partner.exists()) {
      pieces_ = std::vector<SendRequest>(call.shape.partitions);
    }
  }

  Request* pending() override { return unready_ != 0 ? &more_ready_ : first_pending(); }

  void check_unready(Integer partition, std::string_view name) const {
    if (is_idle()) {
      reject(ErrorClass::kRequest, "request has not been started");
    }
    if (is_ready_[checked_partition(partition, name)]) {
      reject(ErrorClass::kArg, name, " is ", partition, ", which is already marked ready");
    }
  }

  void mark_ready(Integer partition, std::string_view name) {
    check_unready(partition, name);
    const auto index = static_cast<std::size_t>(partition);
    is_ready_[index] = true;
    if (call_.partner.exists()) {
      const std::size_t piece_bytes = call_.shape.partition_bytes;
      start_send(partner_with(static_cast<int>(partition)), part(index * piece_bytes, piece_bytes),
                 pieces_[index]);
    }
    --unready_;
  }

 private:
  void restart() override {
    is_ready_.assign(call_.shape.partitions, false);
    unready_ = call_.shape.partitions;
    settled_ = 0;
    if (call_.partner.exists() && !std::exchange(has_sent_shape_, true)) {
      start_send(partner_with(kShapeTag), Buffer::host(bytes_of(call_.shape)), shape_transfer_);
    }
  }

  std::vector<bool> is_ready_;
  std::size_t unready_ = 0;
  AwaitedCall more_ready_{"MPI_Pready"};
  bool has_sent_shape_ = false;
};

// It is a task while it waits for the shape, since the sender may need the receives while the program is in
// another call. A buffer with gaps is staged if the pieces do not begin where its elements do.
class PartitionedReceive final : public Partitioned<ReceiveRequest>, private Task {
 public:
  using Partitioned::Partitioned;

  Request* pending() override {
    advance();
    Request* transfer = linked() ? &shape_transfer_ : first_pending();
    return transfer != nullptr ? transfer : first_unstaging();
  }

  Status outcome() const override {
    if (sent_.size_bytes() > call_.view.size) {
      return error(Code::kTruncated, "the partitions from rank ", call_.partner.rank, " have ",
                   sent_.size_bytes(), " bytes, but the buffer holds only ", call_.view.size);
    }
    for (const Unstaging& unstaging : unstagings_) {
      WEFT_TRY(unstaging.copy.status());
    }
    return Partitioned::outcome();
  }

  void conclude(Receipt& status, bool /*is_last*/) override {
    if (!call_.partner.exists()) {
      status = kFromProcNull;
      return;
    }
    fill(status, {call_.partner.rank, call_.partner.tag, std::min(sent_.size_bytes(), call_.view.size)});
    if (outcome().ok()) {
      status.error = ErrorClass::kSuccess;  // MPICH sets it here, and its tests expect that
    }
  }

  bool has_arrived(Integer partition) {
    const std::size_t index = checked_partition(partition, "partition");
    if (is_idle()) {
      return true;
    }
    if (linked()) {
      return false;
    }
    check(shape_transfer_.status());
    const auto [first, end] = pieces_under(index);
    for (std::size_t piece = first; piece < end; ++piece) {
      if (!pieces_[piece].done()) {
        return false;
      }
      check(pieces_[piece].status());
      if (is_staged()) {
        const CopyRequest& copy = unstage(piece);
        if (!copy.done()) {
          return false;
        }
        check(copy.status());
      }
    }
    return true;
  }

 private:
  struct Unstaging {
    CopyRequest copy;
    bool has_begun = false;
  };

  void restart() override {
    if (knows_shape_) {
      post_pieces();
    } else if (call_.partner.exists()) {
      start_receive(partner_with(kShapeTag), Buffer::host(&sent_, sizeof(sent_)), shape_transfer_);
      process().lane().tasks().push_back(*this);
      advance();
    }
  }

  bool advance() override {
    if (!linked() || !shape_transfer_.done()) {
      return false;
    }
    unlink();
    knows_shape_ = shape_transfer_.status().ok();
    if (knows_shape_) {
      pieces_ = std::vector<ReceiveRequest>(sent_.partitions);
      if (layout_ != nullptr && sent_.partition_bytes % layout_->size_bytes() != 0) {
        staged_.resize(call_.view.size);
        unstagings_ = std::vector<Unstaging>(sent_.partitions);
      }
      post_pieces();
    }
    return true;
  }

  // The first piece that a partition overlaps, and the one after the last. Empty ones share out evenly.
  std::pair<std::size_t, std::size_t> pieces_under(std::size_t partition) const {
    const bool are_empty = sent_.partition_bytes == 0;
    const std::size_t partition_length = are_empty ? sent_.partitions : call_.shape.partition_bytes;
    const std::size_t piece_length = are_empty ? call_.shape.partitions : sent_.partition_bytes;
    const std::size_t end = ((partition + 1) * partition_length + piece_length - 1) / piece_length;
    return {partition * partition_length / piece_length, std::min(end, pieces_.size())};
  }

  std::size_t offset_of(std::size_t piece) const {
    return std::min<std::size_t>(piece * sent_.partition_bytes, call_.view.size);
  }

  bool is_staged() const { return !unstagings_.empty(); }

  View place_of(std::size_t piece) const {
    const std::size_t size_bytes = offset_of(piece + 1) - offset_of(piece);
    return is_staged() ? Buffer::host(staged_).slice(offset_of(piece), size_bytes)
                       : part(offset_of(piece), size_bytes);
  }

  void post_pieces() {
    settled_ = 0;
    unstaged_ = 0;
    for (Unstaging& unstaging : unstagings_) {
      unstaging.has_begun = false;
    }
    for (std::size_t piece = 0; piece < pieces_.size(); ++piece) {
      const Partner from = partner_with(static_cast<int>(piece));
      messenger_.receive(*from.channel, from.rank, from.tag, place_of(piece), pieces_[piece]);
    }
  }

  // Only once: the program may write to a partition that has arrived.
  CopyRequest& unstage(std::size_t piece) {
    Unstaging& unstaging = unstagings_[piece];
    if (!std::exchange(unstaging.has_begun, true)) {
      unstaging.copy.rearm();
      start_copy({call_.view, offset_of(piece)}, {place_of(piece)}, pieces_[piece].arrival().size_bytes,
                 unstaging.copy);
    }
    return unstaging.copy;
  }

  // For a round in which all pieces have arrived.
  Request* first_unstaging() {
    while (unstaged_ < unstagings_.size() && unstage(unstaged_).done()) {
      ++unstaged_;
    }
    return unstaged_ < unstagings_.size() ? &unstagings_[unstaged_].copy : nullptr;
  }

  Messenger& messenger_ = process().messenger();  // a task still runs during MPI_Finalize
  Shape sent_;
  bool knows_shape_ = false;
  std::vector<std::byte> staged_;
  std::vector<Unstaging> unstagings_;  // one for each piece, if they are staged
  std::size_t unstaged_ = 0;           // the pieces before this one are in place
};

// Runs `use` on the activity of a request. Errors go to the handler of its communicator.
template <class Wanted, class Use>
void with_partitioned(RequestHandle request, const char* maker, Use use) {
  const Operation& operation = operation_of(request);
  with_blame_on(operation, [&] {
    auto* activity = dynamic_cast<Wanted*>(operation.activity.get());
    if (activity == nullptr) {
      reject(ErrorClass::kRequest, "request did not come from ", maker);
    }
    use(*activity);
  });
}

void with_send(RequestHandle request, FunctionRef<void(PartitionedSend&)> use) {
  with_partitioned<PartitionedSend>(request, "MPI_Psend_init", use);
}

}  // namespace

void psend_init(const void* buf, Integer partitions, Integer count, DatatypeHandle datatype, Integer dest,
                Integer tag, CommHandle comm, InfoHandle info, RequestHandle& request) {
  const Partitioning call =
      checked_partitioning(Side::kSender, buf, partitions, count, datatype, dest, tag, comm, info);
  request = open_persistent_request(comm, std::make_unique<PartitionedSend>(call));
}

void precv_init(void* buf, Integer partitions, Integer count, DatatypeHandle datatype, Integer source,
                Integer tag, CommHandle comm, InfoHandle info, RequestHandle& request) {
  const Partitioning call =
      checked_partitioning(Side::kReceiver, buf, partitions, count, datatype, source, tag, comm, info);
  request = open_persistent_request(comm, std::make_unique<PartitionedReceive>(call));
}

void pready(Integer partition, RequestHandle request) {
  with_send(request, [&](PartitionedSend& send) { send.mark_ready(partition, "partition"); });
}

void pready_range(Integer partition_low, Integer partition_high, RequestHandle request) {
  with_send(request, [&](PartitionedSend& send) {
    send.check_unready(partition_low, "partition_low");
    send.check_unready(partition_high, "partition_high");
    if (partition_low > partition_high) {
      reject_value(ErrorClass::kArg, "partition_low", partition_low, "but partition_high is ",
                   partition_high);
    }
    for (Integer partition = partition_low; partition <= partition_high; ++partition) {
      send.mark_ready(partition, "a partition of the range");
    }
  });
}

void pready_list(Integer length, const ArrayIn<Integer>& partitions, RequestHandle request) {
  with_send(request, [&](PartitionedSend& send) {
    for (Integer index = 0; index < length; ++index) {
      send.mark_ready(partitions[index], "an element of array_of_partitions");
    }
  });
}

void parrived(RequestHandle request, Integer partition, Integer& flag) {
  process().lane().progress_politely();
  if (request.is_null()) {
    flag = 1;
    return;
  }
  with_partitioned<PartitionedReceive>(request, "MPI_Precv_init", [&](PartitionedReceive& receive) {
    flag = receive.has_arrived(partition) ? 1 : 0;
  });
}

}  // namespace weft::mpi
