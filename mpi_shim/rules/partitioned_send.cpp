// The sending side of the protocol in partitioning.h.

#include "mpi_shim/rules/partitioned.h"
#include "mpi_shim/rules/partitioning.h"

namespace weft::mpi {
namespace {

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

void with_send(RequestHandle request, FunctionRef<void(PartitionedSend&)> use) {
  with_partitioned<PartitionedSend>(request, "MPI_Psend_init", use);
}

}  // namespace

void psend_init(const void* buf, Integer partitions, Integer count, DatatypeHandle datatype, Integer dest,
                Integer tag, CommHandle comm, InfoHandle info, RequestHandle& request) {
  const Partitioning call = checked_partitioning(Partitioning::Side::kSender, buf, partitions, count,
                                                 datatype, dest, tag, comm, info);
  request = open_persistent_request(comm, std::make_unique<PartitionedSend>(call));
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

}  // namespace weft::mpi
