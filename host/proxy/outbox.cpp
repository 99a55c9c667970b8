#include "host/proxy/outbox.h"

namespace weft::proxy {
namespace {

// Less room than this at the end of a batch is not worth cutting a put for.
constexpr std::size_t kLeastPieceBytes = 512;

}  // namespace

Outbox::Outbox(Core& core, int target, std::size_t credit_bytes)
    : core_(core),
      target_(target),
      credit_bytes_(credit_bytes),
      batch_(std::min(core.lane.max_payload_bytes(core.peer(target)), credit_bytes / 4) / sizeof(Record) *
             sizeof(Record)) {}

std::uint32_t Outbox::put_piece(std::size_t size_bytes) const {
  const std::size_t left = batch_.size() - filled_;
  const std::size_t room = left >= kLeastPieceBytes ? left : batch_.size();
  return static_cast<std::uint32_t>(std::min(size_bytes, room - sizeof(Record)));
}

bool Outbox::send() {
  if (!core_.try_send(target_, Header::Type::kBatch, 0, Bytes(batch_).first(filled_))) {
    return false;
  }
  core_.lane.observer().note(core_.peer(target_), Protocol::kKernelBatch, filled_);
  filled_ = 0;
  return true;
}

}  // namespace weft::proxy
