#include "coll/node/node_collectives.h"

#include <algorithm>

#include "coll/node/shared_allreduce.h"
#include "coll/staging.h"
#include "host/kernels/kernels.h"
#include "host/messaging/setup_collectives.h"

namespace weft::coll {
namespace {

// In one shot a rank reads every rank's input; in two, about twice its own, at the price of a second round.
constexpr std::size_t kMostOneShotBytesOfAllRanks = 32 * kKiB;

bool can_have_board(TeamResources& resources, const Channel& channel) {
  const auto is_reachable = [&](Peer member) {
    resources.messenger.lane().watch(member);
    return resources.neighbourhood->has(member);
  };
  return resources.boards_in_use < resources.settings.shm_teams &&
         std::all_of(channel.group->members().begin(), channel.group->members().end(), is_reachable);
}

}  // namespace

Result<std::unique_ptr<NodeCollectives>> NodeCollectives::set_up(TeamResources& resources,
                                                                 const Channel& channel, int tag) {
  shm::Neighbourhood& neighbourhood = *resources.neighbourhood;
  const bool is_willing = can_have_board(resources, channel);
  shm::Neighbourhood::Shared board;
  if (is_willing && channel.rank == 0) {
    if (auto made = neighbourhood.share(Board::footprint(channel.size(), resources.settings)); made.ok()) {
      board = std::move(*made);
    }
  }
  auto handles = setup_allgather(resources.messenger, channel, tag, board.handle);
  if (is_willing && channel.rank != 0 && handles.ok() && handles->front().size_bytes != 0) {
    if (auto opened = neighbourhood.open_shared((*channel.group)[0], handles->front()); opened.ok()) {
      board.segment = std::move(*opened);
    }
  }
  const char has_board = board.segment.data() != nullptr ? 1 : 0;
  auto votes = setup_allgather(resources.messenger, channel, tag, has_board);
  neighbourhood.withdraw(board.handle);

  WEFT_TRY(handles.status());
  WEFT_TRY(votes.status());
  if (std::count(votes->begin(), votes->end(), 0) != 0) {
    return std::unique_ptr<NodeCollectives>();
  }
  return std::make_unique<NodeCollectives>(resources, channel, std::move(board.segment));
}

NodeCollectives::NodeCollectives(TeamResources& resources, const Channel& channel, shm::Segment segment)
    : resources_(resources),
      board_(resources.messenger.lane(), channel, *resources.neighbourhood, std::move(segment),
             resources.settings) {
  ++resources_.boards_in_use;
}

NodeCollectives::~NodeCollectives() {
  --resources_.boards_in_use;
}

Status NodeCollectives::run(const Collective& call, std::string_view& path) {
  Status status = call.on_host() ? run_on_host(call) : run_off_host(call);
  // Afterwards, when no other rank waits for this one.
  resources_.messenger.lane().observer().note(PeerTable::self(), Protocol::kSharedCollective,
                                              call.output.size);
  path = path_;
  return status;
}

Result<bool> NodeCollectives::root_is_off_host(const Collective& call) {
  board_.begin(Signature::of(call), call.on_host() ? Residence::kHost : Residence::kOffHost);
  WEFT_TRY(board_.post({}));
  WEFT_TRY(board_.await(call.root, board_.round()));
  WEFT_TRY(board_.compare_call_of(call.root));
  if (board_.residence_of(call.root) == Residence::kHost) {
    return false;
  }
  // A rank that waits for a message would not learn that another has left with a failure.
  WEFT_TRY(board_.compare_calls());
  return true;
}

Status NodeCollectives::run_on_host(const Collective& call) {
  board_.begin(Signature::of(call), Residence::kHost);
  if (call.kind == Collective::Kind::kBarrier) {
    path_ = "shared memory";
    return empty_round();
  }
  if (call.kind == Collective::Kind::kBroadcast) {
    path_ = "shared memory";
    return broadcast(call.output, call.root);
  }
  const std::size_t size_bytes = call.input.size;
  const bool in_one_shot = size_bytes <= board_.buffer_bytes() &&
                           size_bytes * static_cast<std::size_t>(size()) <= kMostOneShotBytesOfAllRanks;
  path_ = in_one_shot ? "shared memory, one-shot" : "shared memory, two-shot";
  do {  // a second time once the ranks that were off the host have staged their buffers
    WEFT_TRY(in_one_shot ? one_shot_allreduce(board_, call) : two_shot_allreduce(board_, call));
  } while (board_.residences_differ());
  return {};
}

Status NodeCollectives::run_off_host(const Collective& call) {
  if (call.kind == Collective::Kind::kAllreduce) {
    const bool is_resident = !call.input.on_host() && !call.output.on_host();
    board_.begin(Signature::of(call), is_resident ? Residence::kOffHost : Residence::kMixed);
    WEFT_TRY(empty_round());
    if (is_resident && !board_.residences_differ() && resources_.make_resident && call.input.size != 0) {
      if (!resident_) {
        resident_ = resources_.make_resident(*this);
      }
      Result<std::optional<std::string_view>> path = resident_->allreduce(call);
      WEFT_TRY(path.status());
      if (*path) {
        path_ = **path;
        return {};
      }
    }
  }
  Status status = run_staged(resources_.messenger.lane(), call, rank(),
                             [&](const Collective& staged, const Status& so_far) {
                               return so_far.ok() ? run_on_host(staged) : so_far;
                             });
  path_ = "shared memory, staged through the host";
  return status;
}

Status NodeCollectives::empty_round() {
  WEFT_TRY(board_.post({}));
  return board_.compare_calls();
}

Status NodeCollectives::exchange(Bytes mine, std::span<std::byte> all) {
  WEFT_TRY(board_.post(mine));
  WEFT_TRY(board_.await_all(board_.round()));
  for (int source = 0; source < size(); ++source) {
    copy_bytes(all.data() + static_cast<std::size_t>(source) * mine.size(),
               board_.payload(source, mine.size()), mine.size());
  }
  board_.release_payloads(mine.size());
  return {};
}

// The root runs ahead of the others by as many rounds as it has slots or buffers.
Status NodeCollectives::broadcast(const Buffer& data, int root) {
  std::size_t offset = 0;
  do {
    const Buffer piece = data.slice(offset, std::min(board_.buffer_bytes(), data.size - offset));
    WEFT_TRY(board_.post(rank() == root ? piece.bytes() : Bytes()));
    if (rank() != root) {
      WEFT_TRY(board_.await(root, board_.round()));
      WEFT_TRY(board_.compare_call_of(root));
      copy_shared(piece.data, board_.payload(root, piece.size), piece.size);
    }
    board_.release_payloads(piece.size);
    offset += piece.size;
  } while (offset < data.size);
  return {};
}

}  // namespace weft::coll
