#include "coll/gpu/stream/pipeline.h"

#include <algorithm>

#include "coll/schedule_work.h"

namespace weft::coll::gpu {
namespace {

using enum Collective::Kind;

// Each is three of the GPU's stream-ordered operations.
constexpr std::size_t kMostPieces = 8;

// Lets the kernel after an exchange learn its outcome, whichever of the two is queued first.
struct Handover {
  std::weak_ptr<CollectiveKernel> next;
  bool has_failed = false;
};

// It carries a failure from one node to the others, and from there to the rail's neighbours.
class RailWork final : public ScheduleWork {
 public:
  RailWork(std::shared_ptr<CollectiveKernel> previous, std::shared_ptr<Handover> handover)
      : previous_(std::move(previous)), handover_(std::move(handover)) {}

  std::string describe() const override { return "allreduce, between nodes"; }
  void start() override { start_after(previous_->take_outcome()); }

  std::optional<Status> poll() override {
    std::optional<Status> outcome = ScheduleWork::poll();
    if (outcome) {
      handover_->has_failed = !outcome->ok();
      if (const std::shared_ptr<CollectiveKernel> next = handover_->next.lock()) {
        next->tell_trouble(handover_->has_failed);
      }
    }
    return outcome;
  }

 private:
  std::shared_ptr<CollectiveKernel> previous_;
  std::shared_ptr<Handover> handover_;
};

std::size_t smallest_node(const Placement& placement) {
  return std::ranges::min(placement.members, {}, &std::vector<int>::size).size();
}

std::shared_ptr<const Group> group_of(const Team& team, std::span<const int> ranks) {
  return std::make_shared<const Group>(team.group()->subset(ranks));
}

}  // namespace

struct Pipeline::Piece {
  Buffer share(std::size_t place) const {
    return call.output.slice(offsets[place], offsets[place + 1] - offsets[place]);
  }
  std::size_t largest_share_bytes() const { return offsets[1]; }

  Collective call;
  std::vector<std::size_t> offsets;  // of each neighbour's share, and then the end of the last
  std::shared_ptr<CollectiveKernel> reduced;
  std::shared_ptr<Handover> handover = std::make_shared<Handover>();
  std::shared_ptr<device::stream::Turn> exchanged;
};

// An average of the nodes' averages needs nodes of one size, and would round an integer twice.
bool Pipeline::suits(const Placement& placement, const Collective& call) {
  const std::size_t ranks = placement.node_of.size();
  if (call.kind != kAllreduce || !has_kernel(call) || call.size_bytes() == 0 ||
      placement.members.size() == ranks) {
    return false;
  }
  const ElementType type = call.combination.reduction.type;
  return !call.combination.averages || ((type == ElementType::kFloat || type == ElementType::kDouble) &&
                                        smallest_node(placement) * placement.members.size() == ranks);
}

Pipeline::Pipeline(std::shared_ptr<Commons> commons, Team& team, ContextId context, const Venue& venue)
    : commons_(std::move(commons)),
      team_(team),
      context_(context),
      neighbours_(team.placement().neighbours_of(team.rank())),
      place_(std::ranges::find(neighbours_, team.rank()) - neighbours_.begin()),
      rails_(smallest_node(team.placement())),
      node_(commons_, {team.resources().messenger, group_of(team, neighbours_), derive(context, 0)},
            {&venue, 1}, std::vector(neighbours_.size(), 1)) {
  node_.name_ranks(neighbours_);
  if (place_ < rails_) {
    std::vector<int> rail;
    for (const std::vector<int>& node : team.placement().members) {
      rail.push_back(node[place_]);
    }
    rail_ = std::make_unique<Team>(team.resources(), group_of(team, rail), derive(context, 1));
  }
}

// A node whose set-up has failed still tells the others.
Status Pipeline::open() {
  const Status opened = node_.open();
  struct Report {
    char refusal[200] = {};
  } mine;
  (opened.ok() ? node_.connection().refusal() : opened.message())
      .copy(mine.refusal, sizeof(mine.refusal) - 1);
  const Channel channel{team_.group().get(), team_.rank(), derive(context_, 2)};
  Result<std::vector<Report>> reports = setup_allgather(team_.resources().messenger, channel, 0, mine);
  WEFT_TRY(opened);
  WEFT_TRY(reports.status());
  for (int rank = 0; rank < team_.size() && refusal_.empty(); ++rank) {
    if (const char* refusal = (*reports)[rank].refusal; *refusal != '\0') {
      refusal_ = concat("on the node of rank ", rank, ", ", refusal);
    }
  }
  return {};
}

std::size_t Pipeline::piece_bytes_for(const Collective& call) const {
  return round_up(std::max(divide_up(call.size_bytes(), kMostPieces), commons_->limits().round_bytes),
                  kVectorBytes);
}

std::size_t Pipeline::operations_for(const Collective& call) const {
  return 3 * divide_up(call.size_bytes(), piece_bytes_for(call));
}

Result<std::string_view> Pipeline::enqueue(std::span<const Collective> images,
                                           std::span<const Venue> venues) {
  const Collective& call = images.front();
  const Venue& venue = venues.front();
  const std::size_t size_bytes = call.size_bytes();
  const std::size_t piece_bytes = piece_bytes_for(call);
  Result<Venue> beside =
      size_bytes > piece_bytes && rail_ ? commons_->scheduler().venue_beside(venue) : venue;
  WEFT_TRY(beside.status());

  std::optional<Piece> previous;
  for (std::size_t offset = 0; offset < size_bytes; offset += piece_bytes) {
    Piece piece = piece_of(call, offset, std::min(piece_bytes, size_bytes - offset));
    WEFT_TRY(reduce_within_node(piece, venue));
    WEFT_TRY(reduce_across_nodes(piece, venue, *beside));
    WEFT_TRY(previous ? gather_within_node(*previous, venue) : Status());
    previous = std::move(piece);
  }
  WEFT_TRY(gather_within_node(previous.value(), venue));
  return std::string_view("GPU kernels within nodes, and messages between them");
}

Pipeline::Piece Pipeline::piece_of(const Collective& call, std::size_t offset, std::size_t size_bytes) const {
  Piece piece{{.kind = kAllreduce,
               .input = call.input.slice(offset, size_bytes),
               .output = call.output.slice(offset, size_bytes),
               .combination = call.combination}};
  const std::size_t share_bytes = round_up(divide_up(size_bytes, rails_), kVectorBytes);
  for (std::size_t place = 0; place <= neighbours_.size(); ++place) {
    piece.offsets.push_back(std::min(place * share_bytes, size_bytes));
  }
  return piece;
}

Status Pipeline::reduce_within_node(Piece& piece, const Venue& venue) {
  Blocks shares;
  shares.share_offsets = piece.offsets;
  Collective call = piece.call;
  call.kind = kReduceScatter;
  call.output = piece.share(place_);
  call.blocks = &shares;
  Result<std::shared_ptr<CollectiveKernel>> kernel =
      node_.prepare(call, piece.largest_share_bytes(), "allreduce, in the reduce-scatter within a node");
  WEFT_TRY(kernel.status());
  piece.reduced = *kernel;
  return node_.launch(*kernel, venue);
}

Status Pipeline::reduce_across_nodes(Piece& piece, const Venue& venue, const Venue& beside) {
  StreamCall part{rail_.get(), piece.call};
  part.call.input = part.call.output = piece.share(place_);
  if (part.call.input.size == 0) {
    return {};
  }
  device::stream::CudaScheduler& scheduler = commons_->scheduler();
  const bool has_two_streams = beside.stream != venue.stream;
  if (has_two_streams) {
    Result<std::shared_ptr<device::stream::Turn>> reduced = scheduler.mark(venue);
    WEFT_TRY(reduced.status());
    WEFT_TRY(scheduler.hold_back(beside, **reduced));
  }
  auto work = std::make_unique<RailWork>(piece.reduced, piece.handover);
  work->add(part);
  WEFT_TRY(scheduler.enqueue_at(beside, std::move(work)));
  if (has_two_streams) {
    Result<std::shared_ptr<device::stream::Turn>> exchanged = scheduler.mark(beside);
    WEFT_TRY(exchanged.status());
    piece.exchanged = *exchanged;
  }
  return {};
}

Status Pipeline::gather_within_node(Piece& piece, const Venue& venue) {
  WEFT_TRY(piece.exchanged ? commons_->scheduler().hold_back(venue, *piece.exchanged) : Status());
  Blocks shares;
  for (std::size_t place = 0; place < neighbours_.size(); ++place) {
    shares.add_input(piece.share(place_));
    shares.add_output(piece.share(place));
  }
  Result<std::shared_ptr<CollectiveKernel>> kernel =
      node_.prepare({.kind = kAlltoallv, .blocks = &shares}, piece.largest_share_bytes(),
                    "allreduce, in the all-gather within a node");
  WEFT_TRY(kernel.status());
  (*kernel)->follow_a_stage();
  (*kernel)->tell_trouble(piece.handover->has_failed);
  piece.handover->next = *kernel;
  return node_.launch(*kernel, venue);
}

}  // namespace weft::coll::gpu
