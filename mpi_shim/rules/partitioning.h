#pragma once

// Partitioned communication. The n-th MPI_Psend_init to a rank with a tag pairs with that rank's n-th
// MPI_Precv_init, so both derive a channel of their own without a word. On it:
//
//   sender                                       receiver
//   first start:  shape (partitions, size)  ->   from then on, each start posts a receive for each piece
//   MPI_Pready:   the piece, with its number as the tag
//
// A piece is one of the sender's partitions. The receiver's partitions may lie across them in any way.

#include <algorithm>
#include <limits>
#include <vector>

#include "mpi_shim/rules/partners.h"
#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {

constexpr int kShapeTag = std::numeric_limits<int>::max();  // no piece has this number

struct PartitionShape {
  std::uint64_t partitions = 0;
  std::uint64_t partition_bytes = 0;

  std::size_t size_bytes() const { return partitions * partition_bytes; }
};
static_assert(sizeof(PartitionShape) == 16);

// The checked arguments of either side.
struct Partitioning {
  enum class Side : std::uint8_t { kSender, kReceiver };

  Partner partner;
  View view;
  PartitionShape shape;
  Channel channel;
};

Partitioning checked_partitioning(Partitioning::Side side, const void* buf, Integer partitions, Integer count,
                                  DatatypeHandle datatype, Integer rank, Integer tag, CommHandle comm,
                                  InfoHandle info);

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

}  // namespace weft::mpi
