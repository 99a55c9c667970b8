#include "mpi_shim/rules/enqueue.h"

#include "host/base/bytes.h"
#include "mpi_shim/rules/collectives.h"
#include "mpi_shim/rules/comm_constructors.h"
#include "mpi_shim/rules/info.h"
#include "mpi_shim/rules/request_table.h"
#include "mpi_shim/rules/split_transfer.h"
#include "mpi_shim/rules/streams.h"

namespace weft::mpi {
namespace {

// MPIX_STREAM_NULL. The others follow it.
constexpr Integer kNullStream = 0x3c000000;

std::optional<void*> gpu_stream_in(InfoHandle info) {
  const std::optional<std::string> type = hint(info, "type");
  if (!type) {
    return std::nullopt;
  }
  if (type != "cudaStream_t") {
    reject(ErrorClass::kInfoValue, "the hint type is ", quote(*type), ", but Weft knows only cudaStream_t");
  }
  const std::string digits = hint(info, "value").value_or("");
  const std::string bytes = from_hexadecimal(digits).value_or("");
  if (bytes.size() != sizeof(void*)) {
    reject(ErrorClass::kInfoValue, "the hint value is ", quote(digits), "; set it with MPIX_Info_set_hex");
  }
  return read_as<void*>(bytes_of_text(bytes));
}

// Nothing for a stream that is not a GPU's.
std::optional<void*> checked_stream(Integer stream) {
  const auto found = process().streams.find(stream);
  if (found == process().streams.end() && stream != kNullStream) {
    reject_value(ErrorClass::kArg, "stream", stream, "which was freed or is not an MPIX_Stream");
  }
  return stream == kNullStream ? std::nullopt : found->second;
}

void* gpu_stream_of(CommHandle comm) {
  const std::optional<void*> stream = checked_stream(communicator(comm).stream.value_or(kNullStream));
  if (!stream) {
    reject(ErrorClass::kComm, "comm has no CUDA stream; make it with MPIX_Stream_comm_create");
  }
  return *stream;
}

// Only the stream can wait for it.
class Enqueued final : public Activity {
 public:
  Enqueued(void* on, std::shared_ptr<SplitTransfer> started) : stream(on), transfer(std::move(started)) {}

  Request* pending() override { return nullptr; }
  void conclude(Receipt& /*status*/, bool /*is_last*/) override { refuse(); }
  void cancel() override { refuse(); }
  std::optional<Error> let_go() override { refuse(); }

  void* stream;
  std::shared_ptr<SplitTransfer> transfer;

 private:
  [[noreturn]] static void refuse() {
    reject(ErrorClass::kRequest, "request belongs to a stream, and only MPIX_Wait_enqueue can end it");
  }
};

RequestHandle enqueue_start(SplitTransfer::Direction direction, CommHandle comm, const Partner& partner,
                            const View& view) {
  void* const stream = gpu_stream_of(comm);
  auto transfer = SplitTransfer::create(process().messenger(), direction, message_of(comm, partner, view));
  enqueue_work(stream, SplitTransfer::start_of(transfer));
  return open_request(comm, std::make_unique<Enqueued>(stream, std::move(transfer)));
}

// Null for MPI_REQUEST_NULL.
const Enqueued* enqueued_of(RequestHandle request) {
  if (request.is_null()) {
    return nullptr;
  }
  const auto* enqueued = dynamic_cast<const Enqueued*>(operation_of(request).activity.get());
  if (enqueued == nullptr) {
    reject(ErrorClass::kRequest, "request did not come from MPIX_Isend_enqueue or MPIX_Irecv_enqueue");
  }
  return enqueued;
}

void enqueue_end(RequestHandle request, const Statuses& statuses, Integer index) {
  const Enqueued* enqueued = enqueued_of(request);
  if (enqueued == nullptr) {
    statuses.set(index, kOfInactiveRequest);
    return;
  }
  Operation& operation = operation_of(request);
  with_blame_on(operation, [&] {
    enqueue_work(enqueued->stream, SplitTransfer::end_of(enqueued->transfer, statuses, index));
  });
  close_request(request, operation);
}

}  // namespace

void info_set_hex(InfoHandle info, TextIn key, const void* value, Integer value_size) {
  constexpr std::size_t kMostDigits = 254;  // which every ABI's values hold
  if (value_size < 0 || value_size > static_cast<Integer>(kMostDigits / 2)) {
    reject_value(ErrorClass::kArg, "value_size", value_size, "which is not from 0 to ", kMostDigits / 2);
  }
  const std::string_view bytes(static_cast<const char*>(non_null(value, "value")),
                               static_cast<std::size_t>(value_size));
  info_set(info, key, {to_hexadecimal(bytes), kMostDigits});
}

void stream_create(InfoHandle info, Integer& stream) {
  const std::optional<void*> gpu_stream = gpu_stream_in(info);
  if (gpu_stream) {
    prepare_stream(*gpu_stream);
  }
  stream = kNullStream + ++process().streams_made;
  process().streams[stream] = gpu_stream;
}

void stream_free(Integer& stream) {
  checked_stream(stream);
  if (process().streams.erase(stream) == 0) {
    reject(ErrorClass::kArg, "stream is MPIX_STREAM_NULL");
  }
  stream = kNullStream;
}

void stream_comm_create(CommHandle comm, Integer stream, CommHandle& newcomm) {
  checked_stream(stream);
  comm_dup(comm, newcomm);
  communicator(newcomm).stream = stream;
}

void comm_get_stream(CommHandle comm, Integer idx, Integer& stream) {
  const std::optional<Integer> own = communicator(comm).stream;
  stream = idx == 0 ? own.value_or(kNullStream) : kNullStream;
}

void stream_progress(Integer stream) {
  checked_stream(stream);
  process().lane().progress_politely();
}

// One service thread serves all streams, to the end.
void start_progress_thread(Integer stream) {
  checked_stream(stream);
  process().lane().need_service_thread();
}

void stop_progress_thread(Integer stream) {
  checked_stream(stream);
}

void send_enqueue(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                  CommHandle comm) {
  send_on_stream(buf, count, datatype, dest, tag, comm, gpu_stream_of(comm));
}

void recv_enqueue(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag,
                  CommHandle comm, const Statuses& status) {
  if (!status.are_wanted()) {
    recv_on_stream(buf, count, datatype, source, tag, comm, gpu_stream_of(comm));
    return;
  }
  RequestHandle request;
  irecv_enqueue(buf, count, datatype, source, tag, comm, request);
  wait_enqueue(request, status);
}

void isend_enqueue(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
                   CommHandle comm, RequestHandle& request) {
  const Partner to = destination(comm, dest, tag);
  request = enqueue_start(SplitTransfer::Direction::kSend, comm, to,
                          unclassified_view(buf, count, datatype, kOnlyBuffer));
}

void irecv_enqueue(void* buf, Integer count, DatatypeHandle datatype, Integer source, Integer tag,
                   CommHandle comm, RequestHandle& request) {
  const Partner from = origin(comm, source, tag);
  request = enqueue_start(SplitTransfer::Direction::kReceive, comm, from,
                          unclassified_view(buf, count, datatype, kOnlyBuffer));
}

void wait_enqueue(RequestHandle& request, const Statuses& status) {
  enqueue_end(request, status, 0);
  request = predefined::kRequestNull;
}

void waitall_enqueue(Integer count, const Requests& requests, const Statuses& statuses) {
  for (Integer index = 0; index < count; ++index) {
    enqueued_of(requests[index]);
  }
  for (Integer index = 0; index < count; ++index) {
    enqueue_end(requests[index], statuses, index);
    requests.set_null(index);
  }
}

void allreduce_enqueue(const void* sendbuf, void* recvbuf, Integer count, DatatypeHandle datatype,
                       OpHandle op, CommHandle comm) {
  allreduce(sendbuf, recvbuf, count, datatype, op, comm, Style(gpu_stream_of(comm)));
}

}  // namespace weft::mpi
