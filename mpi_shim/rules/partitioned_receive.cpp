// The receiving side of the protocol in partitioning.h.

#include "host/memory/copy.h"
#include "mpi_shim/rules/partitioned.h"
#include "mpi_shim/rules/partitioning.h"

namespace weft::mpi {
namespace {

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
  PartitionShape sent_;
  bool knows_shape_ = false;
  std::vector<std::byte> staged_;
  std::vector<Unstaging> unstagings_;  // one for each piece, if they are staged
  std::size_t unstaged_ = 0;           // the pieces before this one are in place
};

}  // namespace

void precv_init(void* buf, Integer partitions, Integer count, DatatypeHandle datatype, Integer source,
                Integer tag, CommHandle comm, InfoHandle info, RequestHandle& request) {
  const Partitioning call = checked_partitioning(Partitioning::Side::kReceiver, buf, partitions, count,
                                                 datatype, source, tag, comm, info);
  request = open_persistent_request(comm, std::make_unique<PartitionedReceive>(call));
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
