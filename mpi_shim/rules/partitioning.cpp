#include "mpi_shim/rules/partitioning.h"

#include "coll/audit/ledger.h"
#include "mpi_shim/rules/info.h"

namespace weft::mpi {
namespace {

constexpr std::uint64_t kPartitionedSalt = 0x7061'7274'6974'696f;

}  // namespace

Partitioning checked_partitioning(Partitioning::Side side, const void* buf, Integer partitions, Integer count,
                                  DatatypeHandle datatype, Integer rank, Integer tag, CommHandle comm,
                                  InfoHandle info) {
  const bool is_sender = side == Partitioning::Side::kSender;
  Communicator& owner = communicator(comm);
  const char* rank_name = is_sender ? "dest" : "source";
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

  const std::uint64_t earlier = owner.partitioned_inits[{is_sender, rank, tag}]++;
  call.channel = owner.channel();
  call.channel.context = derive(
      derive(derive(call.channel.context, kPartitionedSalt), static_cast<std::uint64_t>(tag)), earlier);
  check_not_revoked(owner.channel());
  owner.whole().ledger()->add_context(call.channel.context);
  return call;
}

}  // namespace weft::mpi
