// Buffered sends. An attached buffer is only an allowance: the copies are kept on the heap, each without
// overhead. So a send fits whenever it would in the standard's model, however the buffer is fragmented or
// aligned and wherever it lies.

#include "mpi_shim/rules/buffered.h"

#include "mpi_shim/rules/completion.h"
#include "mpi_shim/rules/partners.h"
#include "mpi_shim/rules/request_table.h"

namespace weft::mpi {
namespace {

struct HeldMessage : ListNode {
  PackedCopy copy;
  SendRequest request;
  std::uint64_t number = 0;
};

}  // namespace

class AttachedBuffer {
 public:
  AttachedBuffer(Attachment memory, Integer size_bytes)
      : memory_(memory), size_bytes_(memory.is_automatic ? 0 : static_cast<std::size_t>(size_bytes)) {}

  void* address() const { return memory_.address; }
  Integer size_bytes() const { return static_cast<Integer>(size_bytes_); }
  // The number that the next message gets.
  std::uint64_t next_number() const { return next_number_; }

  void check_room_for(std::size_t message_bytes) {
    if (has_room_for(message_bytes)) {
      return;
    }
    if (Lane& lane = process().lane(); !lane.in_progress()) {
      lane.progress();
    }
    held_.for_each([this](HeldMessage& message) {
      if (message.request.done()) {
        drop(message);
      }
    });
    if (!has_room_for(message_bytes)) {
      reject(ErrorClass::kBuffer, "the message has ", message_bytes, " bytes, but the attached buffer has ",
             size_bytes_, ", of which earlier messages still use ", used_bytes_);
    }
  }

  void hold(HeldMessage& message) {
    message.number = next_number_++;
    used_bytes_ += message.copy.view().size;
    held_.push_back(message);
  }

  void drop(HeldMessage& message) {
    if (failure_.ok()) {
      failure_ = message.request.status();
    }
    used_bytes_ -= std::exchange(message.copy, {}).view().size;
    message.unlink();
  }

  // Null if all messages with a lower number have left.
  Request* oldest_before(std::uint64_t number) {
    while (!held_.empty() && held_.first()->request.done()) {
      drop(*held_.first());
    }
    return !held_.empty() && held_.first()->number < number ? &held_.first()->request : nullptr;
  }

  // The first failure since the last flush.
  Status take_failure() { return std::exchange(failure_, {}); }

 private:
  bool has_room_for(std::size_t message_bytes) const {
    return memory_.is_automatic || used_bytes_ + message_bytes <= size_bytes_;
  }

  Attachment memory_;
  std::size_t size_bytes_;
  std::size_t used_bytes_ = 0;
  std::uint64_t next_number_ = 0;
  IntrusiveList<HeldMessage> held_;  // oldest first
  Status failure_;
};

namespace {

using BufferPtr = std::shared_ptr<AttachedBuffer>;

// It is an orphan from the start.
class BufferedSend final : public Activity {
 public:
  BufferedSend(BufferPtr buffer, const Partner& to, const View& payload) : buffer_(std::move(buffer)) {
    message_.copy = PackedCopy(payload);
    buffer_->hold(message_);
    start_send(to, message_.copy.view(), message_.request);
  }
  ~BufferedSend() override {
    if (message_.linked()) {
      buffer_->drop(message_);
    }
  }

  Request* pending() override { return unless_done(message_.request); }
  SendRequest* outgoing() override { return &message_.request; }
  Status outcome() const override { return message_.request.status(); }

 private:
  BufferPtr buffer_;
  HeldMessage message_;
};

// Waits for the messages that the buffer holds now, and not for later ones.
class Flush final : public Activity {
 public:
  explicit Flush(BufferPtr buffer) : buffer_(std::move(buffer)), end_(buffer_->next_number()) {}

  Request* pending() override {
    Request* oldest = buffer_->oldest_before(end_);
    if (oldest == nullptr && outcome_.ok()) {
      outcome_ = buffer_->take_failure();
    }
    return oldest;
  }
  Status outcome() const override { return outcome_; }

 private:
  BufferPtr buffer_;
  std::uint64_t end_;
  Status outcome_;
};

void attach(BufferPtr& place, Attachment buffer, Integer size) {
  if (place != nullptr) {
    reject(ErrorClass::kBuffer, "the buffer at ", place->address(), " is still attached");
  }
  if (!buffer.is_automatic) {
    check_not_negative(size, "size");
  }
  if (buffer.address == nullptr && size != 0) {
    reject(ErrorClass::kBuffer, "buffer is a null pointer, but must hold ", size, " bytes");
  }
  place = std::make_shared<AttachedBuffer>(buffer, size);
}

// `comm` is the null handle for the process's buffer.
RequestHandle start_flush(const BufferPtr& buffer, CommHandle comm) {
  return buffer != nullptr ? open_request(comm, std::make_unique<Flush>(buffer))
                           : process().completed_request;
}

void flush(const BufferPtr& buffer, CommHandle comm) {
  RequestHandle request = start_flush(buffer, comm);
  Receipt ignored;
  wait(request, ignored);
}

void detach(BufferPtr& place, CommHandle comm, void* buffer_addr, Integer& size) {
  non_null(buffer_addr, "buffer_addr");
  const BufferPtr buffer = std::exchange(place, nullptr);
  void* const address = buffer != nullptr ? buffer->address() : nullptr;
  std::memcpy(buffer_addr, &address, sizeof(address));
  size = buffer != nullptr ? buffer->size_bytes() : 0;
  flush(buffer, comm);
}

const BufferPtr& buffer_for(const Communicator& comm) {
  if (comm.attached_buffer != nullptr) {
    return comm.attached_buffer;
  }
  const Session* session = process().sessions.find(comm.session);
  return session != nullptr && session->attached_buffer != nullptr ? session->attached_buffer
                                                                   : process().attached_buffer;
}

}  // namespace

void send_buffered(CommHandle comm, const Partner& to, const View& payload) {
  if (!to.exists()) {
    return;
  }
  const BufferPtr& buffer = buffer_for(process().communicators[comm]);
  if (buffer == nullptr) {
    reject(ErrorClass::kBuffer, "no buffer is attached for a message of ", payload.size, " bytes");
  }
  // Also for a message that can leave at once, so that the error does not depend on luck.
  buffer->check_room_for(payload.size);
  if (!try_send(to, payload)) {
    process().orphans.adopt(open_request(comm, std::make_unique<BufferedSend>(buffer, to, payload)));
  }
}

void bsend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
           CommHandle comm) {
  const Partner to = destination(comm, dest, tag);
  send_buffered(comm, to, checked_view(buf, count, datatype, kOnlyBuffer));
}

void ibsend(const void* buf, Integer count, DatatypeHandle datatype, Integer dest, Integer tag,
            CommHandle comm, RequestHandle& request) {
  bsend(buf, count, datatype, dest, tag, comm);
  request = process().completed_request;
}

void buffer_attach(Attachment buffer, Integer size) {
  attach(process().attached_buffer, buffer, size);
}

void buffer_detach(void* buffer_addr, Integer& size) {
  detach(process().attached_buffer, predefined::kCommNull, buffer_addr, size);
}

void buffer_flush() {
  flush(process().attached_buffer, predefined::kCommNull);
}

void buffer_iflush(RequestHandle& request) {
  request = start_flush(process().attached_buffer, predefined::kCommNull);
}

void comm_attach_buffer(CommHandle comm, Attachment buffer, Integer size) {
  attach(communicator(comm).attached_buffer, buffer, size);
}

void comm_detach_buffer(CommHandle comm, void* buffer_addr, Integer& size) {
  detach(communicator(comm).attached_buffer, comm, buffer_addr, size);
}

void comm_flush_buffer(CommHandle comm) {
  flush(communicator(comm).attached_buffer, comm);
}

void comm_iflush_buffer(CommHandle comm, RequestHandle& request) {
  request = start_flush(communicator(comm).attached_buffer, comm);
}

void session_attach_buffer(SessionHandle session, Attachment buffer, Integer size) {
  attach(session_of(session).attached_buffer, buffer, size);
}

void session_detach_buffer(SessionHandle session, void* buffer_addr, Integer& size) {
  detach(session_of(session).attached_buffer, predefined::kCommNull, buffer_addr, size);
}

void session_flush_buffer(SessionHandle session) {
  flush(session_of(session).attached_buffer, predefined::kCommNull);
}

void session_iflush_buffer(SessionHandle session, RequestHandle& request) {
  request = start_flush(session_of(session).attached_buffer, predefined::kCommNull);
}

}  // namespace weft::mpi
