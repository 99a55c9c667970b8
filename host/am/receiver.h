#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>

#include "host/am/preparations.h"
#include "host/am/rendezvous.h"

namespace weft::am {

// This process's memory in a window.
struct WindowMemory {
  Buffer buffer;
  std::shared_ptr<void> pin;  // keeps memory that the window owns, should the window go meanwhile
};
using WindowFinder = std::function<std::optional<WindowMemory>(std::uint64_t window)>;

// Fails unless `size_bytes` at `offset_bytes` lie in the region of the process called `owner`.
Status check_bounds(std::uint64_t offset_bytes, std::size_t size_bytes, std::size_t region_bytes,
                    FunctionRef<std::string()> owner);

// Runs the handlers, each peer's in the order sent. A message is parked while this thread may not run the
// program's code, while its payload is landing, and behind others that are parked.
class Receiver final : public Handler, public Task {
 public:
  Receiver(Core& core, Sender& sender, Preparations& preparations, Rendezvous& rendezvous,
           WindowFinder find_window);

  // A handler may remove itself.
  void remove_handler(HandlerKey key);
  std::size_t parked() const;

 private:
  // It is done when it can run.
  struct Parked final : Completion {
    HandlerId type = kCall;
    std::vector<std::byte> header;
    std::vector<std::byte> copy;
    Bytes payload;  // the copy, or where a long one lands
    std::shared_ptr<void> pin;
    std::optional<Offer> offer;
  };

  void on_message(Peer source, const Message& message) override;
  void on_offer(Peer source, Bytes header, const Offer& offer) override;
  void on_peer_lost(Peer peer) override { sender_.on_peer_lost(peer); }
  bool advance() override;

  bool must_park(Peer source) const;
  Parked& park(Peer source, const Message& message);
  void park_copy(Peer source, const Message& message);
  void start_landing(Peer source, Bytes frame, const Offer& offer);
  bool is_ready(Parked& parked);

  void handle(Peer source, const Message& message);
  void handle_control(Peer source, const Message& message);
  void handle_call(Peer source, Bytes frame, Bytes payload);
  void handle_rendezvous(Peer source, Bytes frame, const Offer& offer);
  const HandlerTable::Entry* admit(Peer source, Bytes frame, const Offer* offer);
  bool land(Peer source, Bytes frame, Bytes& payload);
  Result<WindowMemory> locate(Bytes frame, std::size_t size_bytes) const;
  void run(Peer source, Bytes frame, const std::byte* payload, std::size_t payload_bytes,
           const HandlerTable::Entry& entry);
  void clean_up();
  void take_credits(Peer source, const Header& header);
  void owe(Peer source, const Header& header);

  [[gnu::cold]] void reject(Peer source, Bytes frame, const Offer* offer, const Status& cause);
  [[gnu::cold]] void reject_unknown(Peer source, Bytes frame, const Offer* offer);
  [[gnu::cold]] void report_exception(Peer source, Bytes frame);
  [[gnu::cold]] void keep_failure(Peer source, Bytes frame, const Status& cause);
  [[gnu::cold]] void report_failure(Peer source, Bytes frame, const Offer* offer, const Status& cause);

  Core& core_;
  Sender& sender_;
  Preparations& preparations_;
  Rendezvous& rendezvous_;
  WindowFinder find_window_;
  std::map<Peer, std::list<Parked>> parked_;      // no list is empty
  std::unique_ptr<HandlerTable::Entry> retired_;  // the running handler, if it has removed itself
};

}  // namespace weft::am
