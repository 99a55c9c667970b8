#include "weft/stream.h"

#include "host/stream/scheduler.h"
#include "runtime/api/access_arguments.h"
#include "runtime/api/stream_scheduler.h"
#include "runtime/api/window_state.h"

namespace weft {
namespace {

using detail::Call;
using detail::LocalBytes;
using detail::scheduler_of;
using detail::WindowCall;

void enqueue(const Call& call, void* stream, std::unique_ptr<stream::Work> work) {
  call.check(scheduler_of(call).enqueue(stream::handle_of(stream), std::move(work), stream::Api::kNative));
}

// The scheduler finds the space.
View unclassified_view(const Call& call, const LocalBytes& local) {
  const Buffer memory = Buffer::host(local.memory);
  return local.layout == nullptr ? memory : detail::laid_out(call, memory, detail::flat(*local.layout));
}

stream::Message checked_message(const Call& call, const Team& team, Rank rank, int tag,
                                const LocalBytes& data) {
  call.check_rank(rank, team.size());
  if (tag < 0) {
    call.fail(Code::kInvalidArgument, "the tag is ", tag, ", but must be 0 or more");
  }
  const coll::Team& members = detail::TeamAccess::state(team)->team();
  return {members.group(), members.channel(), rank.value, tag, unclassified_view(call, data)};
}

void enqueue_messages(const char* name, const Team& team, void* stream, const Stream::Send* send,
                      const Stream::Receive* receive) {
  const Call call(detail::door_of(team), name);
  std::optional<stream::Message> outgoing;
  std::optional<stream::Message> incoming;
  if (send != nullptr) {
    outgoing = checked_message(call, team, send->to, send->tag, {send->source.bytes, send->layout});
  }
  if (receive != nullptr) {
    incoming = checked_message(call, team, receive->from, receive->tag,
                               {receive->destination.bytes, receive->layout});
  }
  enqueue(call, stream,
          stream::make_exchange(call.instance().messenger(), std::move(outgoing), std::move(incoming)));
}

}  // namespace

Stream::Stream(const Team& team, void* stream) : team_(team), stream_(stream) {
  const Call call(detail::door_of(team_), "Stream");
  call.check(scheduler_of(call).prepare(stream::handle_of(stream_)));
}

void Stream::send(const Send& message) const {
  enqueue_messages("Stream::send", team_, stream_, &message, nullptr);
}

void Stream::receive(const Receive& message) const {
  enqueue_messages("Stream::receive", team_, stream_, nullptr, &message);
}

void Stream::exchange(const Send& outgoing, const Receive& incoming) const {
  enqueue_messages("Stream::exchange", team_, stream_, &outgoing, &incoming);
}

void Stream::put(const UntypedWindow& window, const Target& target, std::size_t unit_bytes,
                 const LocalBytes& source, const Signal::Change& signal) const {
  const WindowCall call(window, "Stream::put");
  call.check_rank(target.rank, window.team().size());
  enqueue(call, stream_,
          stream::make_put(call.engine(), unclassified_view(call, source),
                           detail::place_of(call, target, unit_bytes), detail::notice_of(signal)));
}

void Stream::get(const UntypedWindow& window, const Target& target, std::size_t unit_bytes,
                 const LocalBytes& destination) const {
  const WindowCall call(window, "Stream::get");
  call.check_rank(target.rank, window.team().size());
  enqueue(call, stream_,
          stream::make_get(call.engine(), unclassified_view(call, destination),
                           detail::place_of(call, target, unit_bytes)));
}

void Stream::check() const {
  const Call call(detail::door_of(team_), "Stream::check", Call::Kind::kPoll);
  call.check(scheduler_of(call).take_failure(stream::handle_of(stream_)));
}

}  // namespace weft
