#include "host/messaging/kept_messages.h"

namespace weft {

void KeptMessage::resize_payload(std::size_t size_bytes) {
  if (size_bytes > capacity_bytes_) {
    storage_ = std::make_unique_for_overwrite<std::byte[]>(size_bytes);
    capacity_bytes_ = size_bytes;
  }
  payload_bytes_ = size_bytes;
}

void KeptMessage::set_payload(Bytes bytes) {
  resize_payload(bytes.size());
  copy_shared(storage_.get(), bytes.data(), bytes.size());
}

KeptMessages::~KeptMessages() {
  for_each(destroy);
  spare_.for_each([](Link& link) { destroy(message_of(link)); });
}

void KeptMessages::claim(KeptMessage& message) {
  message.leave_queue();
  claimed_.push_back(static_cast<Link&>(message));
}

KeptMessage& KeptMessages::add(const Envelope& sent, Bytes payload) {
  if (spare_.empty()) {
    make_spare(*new KeptMessage());
  }
  message_of(spare_.front()).set_payload(payload);
  KeptMessage& message = take_spare();
  queue_.push_back(message, sent);
  return message;
}

void KeptMessages::remove(KeptMessage& message) {
  can_be_spare(message) ? make_spare(message) : destroy(message);
}

// It leaves its lists by itself.
void KeptMessages::destroy(KeptMessage& message) {
  delete &message;
}

}  // namespace weft
