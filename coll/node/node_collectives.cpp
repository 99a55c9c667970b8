#include "coll/node/node_collectives.h"

#include <algorithm>

#include "coll/staging.h"
#include "host/messaging/setup_collectives.h"

namespace weft::coll {
namespace {

// In one shot a rank reads every rank's input; in two, about twice its own, at the price of a second round.
constexpr std::size_t kMostOneShotBytesOfAllRanks = 32 * kKiB;

bool can_have_board(TeamResources& resources, const Channel& channel) {
  const auto is_reachable = [&](Peer member) { return resources.messenger.lane().route(member) != nullptr; };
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
  path = path_;
  return status;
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
    WEFT_TRY(in_one_shot ? one_shot_allreduce(call) : two_shot_allreduce(call));
  } while (residences_differ_);
  return {};
}

Status NodeCollectives::run_off_host(const Collective& call) {
  if (call.kind == Collective::Kind::kAllreduce) {
    const bool is_resident = !call.input.on_host() && !call.output.on_host();
    board_.begin(Signature::of(call), is_resident ? Residence::kOffHost : Residence::kMixed);
    WEFT_TRY(empty_round());
    if (is_resident && !residences_differ_ && resources_.make_resident && call.input.size != 0) {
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
  WEFT_TRY(board_.reserve(0));
  board_.post();
  return compare_calls();
}

Status NodeCollectives::compare_calls() {
  const std::uint64_t round = board_.round();
  WEFT_TRY(board_.await_all(round));
  residences_differ_ = false;
  for (int other = 0; other < size(); ++other) {
    if (other != rank()) {
      WEFT_TRY(board_.check_call_of(other));
      residences_differ_ |= board_.slot(other, round).residence != board_.residence();
    }
  }
  return {};
}

Status NodeCollectives::exchange(Bytes mine, std::span<std::byte> all) {
  WEFT_TRY(board_.reserve(mine.size()));
  copy_bytes(board_.payload(rank(), board_.round() + 1, mine.size()), mine.data(), mine.size());
  board_.post();
  WEFT_TRY(board_.await_all(board_.round()));
  for (int source = 0; source < size(); ++source) {
    copy_bytes(all.data() + static_cast<std::size_t>(source) * mine.size(),
               board_.payload(source, board_.round(), mine.size()), mine.size());
  }
  return {};
}

// The root runs ahead of the others by as many rounds as it has slots or buffers.
Status NodeCollectives::broadcast(const Buffer& data, int root) {
  const std::size_t piece_bytes =
      std::min(board_.buffer_bytes(), std::max(16 * kKiB, round_up(data.size / 8, kKiB)));
  std::size_t offset = 0;
  do {
    const std::size_t length = std::min(piece_bytes, data.size - offset);
    std::byte* shared = board_.payload(root, board_.round() + 1, length);
    if (rank() == root) {
      WEFT_TRY(board_.reserve(length));
      copy_bytes(shared, data.data + offset, length);
      board_.post();
    } else {
      WEFT_TRY(board_.reserve(0));
      board_.post();
      WEFT_TRY(board_.await(root, board_.round()));
      WEFT_TRY(board_.check_call_of(root));
      copy_bytes(data.data + offset, shared, length);
    }
    offset += length;
  } while (offset < data.size);
  return {};
}

Status NodeCollectives::one_shot_allreduce(const Collective& call) {
  const std::size_t size_bytes = call.input.size;
  const std::uint64_t round = board_.round() + 1;
  const auto operand = [&](int source) { return board_.payload(source, round, size_bytes); };

  WEFT_TRY(board_.reserve(size_bytes));
  copy_bytes(operand(rank()), call.input.data, size_bytes);
  board_.post();
  const ReduceKernel reduce = reduce_kernel(call.reduction);
  WEFT_TRY(compare_calls());
  if (residences_differ_) [[unlikely]] {
    return {};
  }
  const std::byte* so_far = operand(0);
  for (int source = 1; source < size(); ++source) {
    reduce(call.output.data, so_far, operand(source), size_bytes);
    so_far = call.output.data;
  }
  return {};
}

// The data goes in chunks, each cut into one slice for each rank. A chunk takes three steps, and each round
// has a different chunk at each step:
//
//   hand out:  a rank puts the others' slices of its input into its buffer
//   reduce:    it combines its own slice of all inputs, into the free slice of its next buffer and its output
//   collect:   it copies the others' results to its output
Status NodeCollectives::two_shot_allreduce(const Collective& call) {
  const auto ranks = static_cast<std::size_t>(size());
  const std::size_t slice_bytes =
      std::min(board_.buffer_bytes() / ranks, round_up(divide_up(call.input.size, ranks), kCacheLineBytes));
  const std::size_t chunks = divide_up(call.input.size, slice_bytes * ranks);
  const auto slice = [&](const Buffer& whole, std::size_t chunk, int owner) {
    const std::size_t start =
        std::min((chunk * ranks + static_cast<std::size_t>(owner)) * slice_bytes, whole.size);
    return whole.slice(start, std::min(slice_bytes, whole.size - start));
  };
  const std::uint64_t first_round = board_.round() + 1;
  const auto shared = [&](int writer, std::size_t step, int owner) {
    return board_.buffer(writer, first_round + step) + static_cast<std::size_t>(owner) * slice_bytes;
  };
  const ReduceKernel reduce = reduce_kernel(call.reduction);

  for (std::size_t step = 0; step < chunks + 2; ++step) {
    if (step <= chunks) {
      WEFT_TRY(board_.reserve(board_.buffer_bytes()));
    }
    for (int owner = 0; step < chunks && owner < size(); ++owner) {
      if (const Buffer part = slice(call.input, step, owner); owner != rank()) {
        copy_bytes(shared(rank(), step, owner), part.data, part.size);
      }
    }
    if (step != 0) {
      WEFT_TRY(compare_calls());
      if (residences_differ_) [[unlikely]] {
        return {};
      }
    }
    if (step != 0 && step <= chunks) {
      const Buffer mine = slice(call.input, step - 1, rank());
      const auto operand = [&](int source) {
        return source == rank() ? mine.data : shared(source, step - 1, rank());
      };
      std::byte* result = shared(rank(), step, rank());
      for (int source = 1; source < size(); ++source) {
        reduce(result, source == 1 ? operand(0) : result, operand(source), mine.size);
      }
      copy_bytes(slice(call.output, step - 1, rank()).data, result, mine.size);
    }
    for (int owner = 0; step >= 2 && owner < size(); ++owner) {
      if (const Buffer part = slice(call.output, step - 2, owner); owner != rank()) {
        copy_bytes(part.data, shared(owner, step - 1, owner), part.size);
      }
    }
    if (step <= chunks) {
      board_.post();
    }
  }
  return {};
}

}  // namespace weft::coll
