#include "ucx_backend/ucx_transport.h"

#include "ucx_backend/error_log.h"

namespace weft::ucx {
namespace {

// The limit is per link, so that a peer that does not poll holds up no other.
constexpr std::size_t kMaxMessagesInFlight = 32;

Parcel& parcel_of(const Offer& offer) {
  return *reinterpret_cast<Parcel*>(offer.ticket);
}

// Spares UCX the look-up of each buffer's memory type.
void declare_host_memory(ucp_request_param_t& parameters) {
  parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMORY_TYPE;
  parameters.memory_type = UCS_MEMORY_TYPE_HOST;
}

ucp_request_param_t with_flags(ucp_request_param_t parameters, std::uint32_t flags) {
  parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
  parameters.flags = flags;
  return parameters;
}

}  // namespace

Status UcxTransport::connect(Peer peer, ProcessId process, std::string_view address) {
  if (address.empty()) {
    return error(Code::kInvalidArgument, "the peer has no UCX address");
  }
  Link& link = link_to(peer);
  if (link.state != Link::State::kUnconnected) {
    return link.state == Link::State::kLost ? loss_of(link) : Status();
  }
  if (process == self_) {
    link_to_self_ = &link;
  }

  ucp_ep_params_t parameters{};
  parameters.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                          UCP_EP_PARAM_FIELD_ERR_HANDLER;
  parameters.address = reinterpret_cast<const ucp_address_t*>(address.data());
  parameters.err_mode = UCP_ERR_HANDLING_MODE_PEER;
  parameters.err_handler = {on_link_error, &link};

  link.state = Link::State::kOpen;
  const ErrorLog log(link.logged);
  ucp_ep_h endpoint = nullptr;
  const ucs_status_t status = ucp_ep_create(worker_.get(), &parameters, &endpoint);
  if (status == UCS_OK) {
    link.endpoint = endpoint;
  } else {
    // A peer that is gone may have left messages, so poll() reports the loss, after those.
    note_failure(link, status);
  }
  return {};
}

bool UcxTransport::try_send(Peer peer, const Message& message) {
  Link& link = *links_[index_of(peer)];
  if (!has_room(link)) {
    return false;
  }
  send_eagerly(link, Frame::Kind::kMessage, message);
  return true;
}

bool UcxTransport::try_offer(Peer peer, HandlerId handler, Bytes header, const View& payload,
                             Completion& sent) {
  Link& link = *links_[index_of(peer)];
  if (!has_room(link)) {
    return false;
  }
  if (payload.size == 0) {
    begin(link, Operation::Kind::kEmptyOffer, &sent);
    send_eagerly(link, Frame::Kind::kEmptyOffer, {handler, header, {}});
    return true;
  }
  Operation& offer = begin(link, Operation::Kind::kOffer, &sent);
  write_frame(offer, Frame::Kind::kOffer, {handler, header, {}});
  ucp_request_param_t parameters = with_flags(parameters_for(offer), UCP_AM_SEND_FLAG_RNDV);
  declare_host_memory(parameters);
  follow(offer, ucp_am_send_nbx(link.endpoint, kActiveMessageId, offer.bytes.data(), offer.bytes.size(),
                                payload.origin, payload.size, &parameters));
  return true;
}

void UcxTransport::accept(Peer source, const Offer& offer, const View& destination, Completion& received) {
  Link& link = *links_[index_of(source)];
  if (link.state != Link::State::kOpen) {
    // The parcel goes, or has gone, with the link. An empty one is already whole.
    received.complete(offer.size_bytes == 0 ? Status() : loss_of(link));
    return;
  }
  Parcel& parcel = parcel_of(offer);
  if (parcel.rendezvous == nullptr) {
    answer(link, Frame::Kind::kAccepted, parcel);
    parcels_.give_back(parcel);
    received.complete({});
    return;
  }
  Operation& fetch = begin(link, Operation::Kind::kFetch, &received);
  ucp_request_param_t parameters = parameters_for(fetch);
  parameters.cb.recv_am = on_fetched;
  declare_host_memory(parameters);
  follow(fetch, ucp_am_recv_data_nbx(worker_.get(), parcel.rendezvous, destination.origin, destination.size,
                                     &parameters));
  parcels_.give_back(parcel);
}

void UcxTransport::decline(Peer source, const Offer& offer) {
  Link& link = *links_[index_of(source)];
  if (link.state == Link::State::kOpen) {
    answer(link, Frame::Kind::kDeclined, parcel_of(offer));
  }
}

// A send that has completed may still sit in a socket, which a reset would empty. A UCP flush ends only when
// the other side has it all.
bool UcxTransport::flush() {
  bool flushed = true;
  for (const std::unique_ptr<Link>& link : links_) {
    if (link == nullptr || link->state != Link::State::kOpen) {
      continue;
    }
    if (link->needs_flush && link->operations.empty()) {
      Operation& operation = begin(*link, Operation::Kind::kFlush);
      link->needs_flush = false;
      const ucp_request_param_t parameters = parameters_for(operation);
      follow(operation, ucp_ep_flush_nbx(link->endpoint, &parameters));
    }
    flushed = flushed && link->operations.empty();
  }
  return flushed && failed_.empty();
}

Link& UcxTransport::link_to(Peer peer) {
  if (index_of(peer) >= links_.size()) {
    links_.resize(index_of(peer) + 1);
  }
  std::unique_ptr<Link>& link = links_[index_of(peer)];
  if (link == nullptr) {
    link = std::make_unique<Link>(*this, peer);
  }
  return *link;
}

// Unanswered offers do not count: the target may be waiting for a later one.
bool UcxTransport::has_room(const Link& link) const {
  // What a process sends to itself arrives at once.
  const std::size_t queued = link.messages_in_flight + (&link == link_to_self_ ? arrival_count_ : 0);
  return link.state == Link::State::kOpen && queued < kMaxMessagesInFlight;
}

Operation& UcxTransport::begin(Link& link, Operation::Kind kind, Completion* completion) {
  Operation& operation = operations_.take();
  operation.kind = kind;
  operation.link = &link;
  operation.completion = completion;
  operation.sequence = link.next_to_send;
  link.operations.push_back(operation);
  link.needs_flush = true;
  if (kind == Operation::Kind::kMessage) {
    ++link.messages_in_flight;
  }
  return operation;
}

void UcxTransport::write_frame(Operation& operation, Frame::Kind kind, const Message& message) const {
  const Frame frame{self_, operation.link->next_to_send++, kind, message.handler,
                    static_cast<std::uint16_t>(message.header.size())};
  operation.bytes.clear();
  for (const Bytes part : {bytes_of(frame), message.header, message.payload}) {
    operation.bytes.insert(operation.bytes.end(), part.begin(), part.end());
  }
}

// All goes as UCP's data, since older versions have no short path for a message with a header as well.
void UcxTransport::send_eagerly(Link& link, Frame::Kind kind, const Message& message) {
  Operation& send = begin(link, Operation::Kind::kMessage);
  write_frame(send, kind, message);
  ucp_request_param_t parameters = with_flags(parameters_for(send), UCP_AM_SEND_FLAG_EAGER);
  declare_host_memory(parameters);
  follow(send, ucp_am_send_nbx(link.endpoint, kActiveMessageId, nullptr, 0, send.bytes.data(),
                               send.bytes.size(), &parameters));
}

void UcxTransport::answer(Link& link, Frame::Kind kind, const Parcel& offer) {
  const std::uint32_t sequence = offer.frame().sequence;
  send_eagerly(link, kind, {0, bytes_of(sequence), {}});
}

// Takes what a UCP call returned: a request whose callback will come, or the outcome.
void UcxTransport::follow(Operation& operation, ucs_status_ptr_t request) {
  if (request == nullptr && operation.completion == nullptr) {
    retire(operation, {});
  } else if (!UCS_PTR_IS_PTR(request)) {
    note_end(operation, UCS_PTR_STATUS(request));
  }
}

// Needs nothing from the peer, and makes UCP end every operation on the link.
void UcxTransport::close_endpoint(Link& link) {
  link.state = Link::State::kClosing;
  if (link.endpoint != nullptr) {
    Operation& close = begin(link, Operation::Kind::kClose);
    const ucp_request_param_t parameters = with_flags(parameters_for(close), UCP_EP_CLOSE_FLAG_FORCE);
    follow(close, ucp_ep_close_nbx(std::exchange(link.endpoint, nullptr), &parameters));
  }
}

ucp_request_param_t UcxTransport::parameters_for(Operation& operation) {
  ucp_request_param_t parameters{};
  parameters.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
  parameters.cb.send = on_done;
  parameters.user_data = &operation;
  return parameters;
}

Status UcxTransport::loss_of(const Link& link) {
  return error(Code::kPeerDied, "UCX: ", explain(link.failure, link.logged));
}

}  // namespace weft::ucx
