#pragma once

#include <deque>
#include <list>
#include <vector>

#include "host/layout/layout_cache.h"
#include "host/rma/operation.h"

namespace weft::rma {

// The operations of all windows on one peer, which start in order. It hands the transport only what that has
// room for, and limits what the peer may owe or have in its backlog, so neither side's memory grows in a
// flood.
class Outbox final : private Task {
 public:
  Outbox(Lane& lane, Peer peer);

  // True once the caller should wait before it adds more.
  bool is_full() const { return in_use_ >= kMostOperations; }

  // The most bytes of an access that one message carries.
  std::size_t part_bytes() const { return part_bytes_; }
  bool is_lost() const { return !lane_.peers()[peer_].loss.ok(); }

  // The caller fills it in and passes it to start().
  Operation& make();
  void start(Operation& operation);
  // An access of one part that has no result, and so needs no operation. False, with nothing sent, unless it
  // can go at once.
  bool try_send_whole(const AccessHeader& header, Bytes operand);

  void on_answer(const AnswerHeader& header, Bytes payload);
  void on_offered_answer(const AnswerHeader& header, const Offer& offer);
  void on_peer_lost();
  // Called by an operation whose last part has ended.
  void finish(Operation& operation);

 private:
  static constexpr std::size_t kMostOperations = 512;
  static constexpr std::size_t kMostAnswersOwed = 32;
  static constexpr std::size_t kPaceBytes = 512 * kKiB;
  static constexpr std::size_t kMostPacesOwed = 4;
  static constexpr std::size_t kPartWeightBytes = 512;  // about what a part takes in a backlog

  // An answer on its way into a GPU.
  struct Unloading final : Completion {
    void complete(Status status) override;

    Operation* operation = nullptr;
    std::vector<std::byte> payload;
  };

  bool advance() override;
  bool drain();

  // These give false if they must be called again later.
  bool send(Operation& operation);
  bool send_command(Operation& operation);
  bool send_layout(Operation::Details& details);
  bool send_access(Operation& operation);
  bool keep_pace();
  bool gather(Operation& operation, std::size_t length);
  bool send_part(Operation& operation, const AccessHeader& header);
  bool send_from_host(const AccessHeader& header, const View& operand, std::size_t operand_bytes);
  bool send_by_network(Operation& operation);

  bool send_message(const Message& message);
  bool send_message(const AccessHeader& header, Bytes operand);
  void expect_answer(Operation& operation);
  std::size_t step_bytes(const Operation::Details& details) const;
  void unload(Operation& operation, std::size_t position, Bytes payload);

  Lane& lane_;
  const Peer peer_;
  const std::size_t part_bytes_;

  std::deque<Operation> operations_;  // by ticket
  Operation* spare_ = nullptr;
  Operation* first_ = nullptr;
  Operation* last_ = nullptr;
  std::size_t in_use_ = 0;
  bool draining_ = false;
  std::uint64_t steps_ = 0;  // tells whether anything happened

  std::size_t answers_owed_ = 0;  // to accesses only, since a lock's may take any time
  std::size_t paces_owed_ = 0;
  std::size_t unpaced_bytes_ = 0;

  std::vector<std::byte> gathered_;  // for the first in the queue
  std::list<Unloading> unloadings_;  // those with no operation are spare

  LayoutMirror layouts_;
  std::vector<std::byte> encoded_layout_;  // while it is being sent
  std::size_t layout_bytes_sent_ = 0;
};

}  // namespace weft::rma
