#include "mpi_shim/rules/streams.h"

#include "coll/stream_work.h"
#include "host/stream/scheduler.h"
#include "mpi_shim/rules/partners.h"
#include "mpi_shim/rules/window_target.h"

namespace weft::mpi {
namespace {

using MaybeMessage = std::optional<stream::Message>;

stream::Scheduler& scheduler() {
  Result<stream::Scheduler*> found = process().instance->streams();
  check(found.status());
  return **found;
}

void enqueue_messages(void* stream, MaybeMessage outgoing, MaybeMessage incoming) {
  if (outgoing || incoming) {
    enqueue_work(stream,
                 stream::make_exchange(process().messenger(), std::move(outgoing), std::move(incoming)));
  }
}

}  // namespace

void enqueue_work(void* stream, std::unique_ptr<stream::Work> work) {
  check(scheduler().enqueue(stream::handle_of(stream), std::move(work), stream::Api::kMpi));
}

std::optional<stream::Message> message_of(CommHandle comm, const Partner& partner, const View& view) {
  if (!partner.exists()) {
    return std::nullopt;
  }
  const Communicator& members = communicator(comm);
  return stream::Message{members.is_inter() ? members.bridge->remote() : members.team->group(),
                         *partner.channel, partner.rank, partner.tag, view};
}

void prepare_stream(void* stream) {
  check(scheduler().prepare(stream::handle_of(stream)));
}

void check_stream(void* stream) {
  check(scheduler().take_failure(stream::handle_of(stream)));
}

void send_on_stream(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                    CommHandle comm, void* stream) {
  const Partner to = destination(comm, dest, tag);
  enqueue_messages(stream, message_of(comm, to, unclassified_view(buf, count, datatype, kOnlyBuffer)), {});
}

void recv_on_stream(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag,
                    CommHandle comm, void* stream) {
  const Partner from = origin(comm, source, tag);
  enqueue_messages(stream, {}, message_of(comm, from, unclassified_view(buf, count, datatype, kOnlyBuffer)));
}

void sendrecv_on_stream(const void* sendbuf, Integer sendcount, DatatypeHandle sendtype, Integer dest,
                        Integer sendtag, void* recvbuf, Integer recvcount, DatatypeHandle recvtype,
                        Integer source, Integer recvtag, CommHandle comm, void* stream) {
  const Partner to = destination(comm, dest, sendtag, "sendtag");
  const View payload = unclassified_view(sendbuf, sendcount, sendtype, kSendBuffer);
  const Partner from = origin(comm, source, recvtag, "recvtag");
  const View buffer = unclassified_view(recvbuf, recvcount, recvtype, kReceiveBuffer);
  if (to.exists() && from.exists() && start_together(payload, buffer)) {
    reject(ErrorClass::kBuffer, "sendbuf and recvbuf are both ", sendbuf);
  }
  enqueue_messages(stream, message_of(comm, to, payload), message_of(comm, from, buffer));
}

void put_on_stream(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                   Integer target_rank, Integer target_disp, Integer target_count,
                   DatatypeHandle target_datatype, WinHandle win, void* stream) {
  if (const auto target =
          checked_target(win, {target_rank, target_disp, target_count, target_datatype}, nullptr)) {
    const View source = unclassified_view(origin_addr, origin_count, origin_datatype, kOrigin);
    check_room("origin", source.size, "target", target->size_bytes);
    enqueue_work(stream, stream::make_put(target->engine, source, target->place));
  }
}

void get_on_stream(void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                   Integer target_rank, Integer target_disp, Integer target_count,
                   DatatypeHandle target_datatype, WinHandle win, void* stream) {
  if (const auto target =
          checked_target(win, {target_rank, target_disp, target_count, target_datatype}, nullptr)) {
    const View destination = unclassified_view(origin_addr, origin_count, origin_datatype, kOrigin);
    check_room("target", target->size_bytes, "origin", destination.size);
    enqueue_work(stream, stream::make_get(target->engine, first_bytes(destination, target->size_bytes),
                                          target->place));
  }
}

void enqueue_collective(coll::Team& team, const coll::Collective& call, std::unique_ptr<coll::Blocks> blocks,
                        void* stream) {
  scheduler();  // fails without GPU support
  check(coll::enqueue(team, call, std::move(blocks), stream::handle_of(stream), stream::Api::kMpi));
}

// A message to this rank, in a context that no receive of the program's can match.
void copy_on_stream(const coll::Team& team, const Buffer& to, const Buffer& from, void* stream) {
  Channel own = team.channel();
  own.context = derive(own.context, UINT64_MAX);
  enqueue_messages(stream, stream::Message{team.group(), own, own.rank, 0, from},
                   stream::Message{team.group(), own, own.rank, 0, to});
}

}  // namespace weft::mpi
