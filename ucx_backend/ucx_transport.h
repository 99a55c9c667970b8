#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/engine/transport.h"
#include "ucx_backend/link.h"
#include "ucx_backend/pool.h"
#include "ucx_backend/worker.h"

namespace weft::ucx {

// The Transport on UCP active messages; frame.h has the protocol.
//
// UCX calls back from inside almost any of its functions, and restricts what a callback may do. So callbacks
// only take notes, on which poll() acts once UCX has returned.
class UcxTransport final : public Transport {
 public:
  UcxTransport(TransportClient& client, ProcessId self) : client_(client), self_(self) {}
  UcxTransport(const UcxTransport&) = delete;
  UcxTransport& operator=(const UcxTransport&) = delete;
  // Abandons unfinished transfers without touching their completions.
  ~UcxTransport() override;

  // ---- Starting operations (ucx_transport.cpp)

  Status open(Reach reach) { return worker_.open(reach, on_arrival, this); }

  std::string_view name() const override { return "ucx"; }
  std::string address() const override { return worker_.address(); }
  std::size_t max_payload_bytes() const override { return kMaxPayloadBytes; }

  Status connect(Peer peer, ProcessId process, std::string_view address) override;
  bool try_send(Peer peer, const Message& message) override;
  bool try_offer(Peer peer, HandlerId handler, Bytes header, const View& payload,
                 Completion& sent) override;
  void accept(Peer source, const Offer& offer, const View& destination, Completion& received) override;
  void decline(Peer source, const Offer& offer) override;
  bool flush() override;

  // ---- Progress and endings (ucx_transport_progress.cpp)

  bool poll() override;
  // UCX's own keepalive runs inside poll().
  void check_peers() override {}

  int sleep_descriptor() const override { return worker_.event_descriptor(); }
  bool prepare_to_sleep() override;
  void wake_up() override {}

 private:
  Link& link_to(Peer peer);
  bool has_room(const Link& link) const;
  Operation& begin(Link& link, Operation::Kind kind, Completion* completion = nullptr);
  void write_frame(Operation& operation, Frame::Kind kind, const Message& message) const;
  void send_eagerly(Link& link, Frame::Kind kind, const Message& message);
  void answer(Link& link, Frame::Kind kind, const Parcel& offer);
  void follow(Operation& operation, ucs_status_ptr_t request);
  void close_endpoint(Link& link);

  static ucp_request_param_t parameters_for(Operation& operation);
  static Status loss_of(const Link& link);

  static ucs_status_t on_arrival(void* owner, const void* header, std::size_t header_bytes, void* data,
                                 std::size_t data_bytes, const ucp_am_recv_param_t* attributes);
  static void on_done(void* request, ucs_status_t status, void* operation);
  static void on_fetched(void* request, ucs_status_t status, std::size_t size_bytes, void* operation);
  static void on_link_error(void* link, ucp_ep_h endpoint, ucs_status_t status);

  void note_end(Operation& operation, ucs_status_t status);
  void note_failure(Link& link, ucs_status_t status);

  bool progress_worker();
  bool deliver_arrivals();
  void deliver_in_order(Link& link, Parcel& parcel);
  void deliver(Link& link, Parcel& parcel);
  void deliver_offer(Link& link, Parcel& parcel);
  void take_answer(Link& link, const Parcel& parcel);
  bool retire_ended();
  void retire(Operation& operation, Status outcome);
  bool wind_down_failed_links(bool network_is_idle);
  bool wind_down(Link& link, bool network_is_idle);
  void discard(Parcel& parcel);
  void discard_parcels(Link& link);
  void abandon_operations();

  TransportClient& client_;
  ProcessId self_;
  Worker worker_;
  Pool<Parcel> parcels_;
  Pool<Operation> operations_;
  std::vector<std::unique_ptr<Link>> links_;  // by slot; null for a peer of another transport
  const Link* link_to_self_ = nullptr;

  // The callbacks' notes.
  IntrusiveList<Parcel> arrivals_;
  std::size_t arrival_count_ = 0;
  std::vector<Operation*> ended_;
  std::vector<Link*> failed_;
  std::string logged_;
};

}  // namespace weft::ucx
