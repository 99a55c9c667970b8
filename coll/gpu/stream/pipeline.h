#pragma once

// An allreduce across nodes, in pieces. The j-th ranks of all nodes form rail j, and each rail has one share
// of a piece, so all network cards carry a part and each byte leaves a node once.
//
//   the program's stream   reduce-scatter 0   reduce-scatter 1   all-gather 0   all-gather 1     kernels
//   a stream beside it                        rails 0            rails 1                         messages

#include "coll/gpu/stream/node_kernels.h"
#include "coll/team.h"

namespace weft::coll::gpu {

class Pipeline final : public Carrier {
 public:
  // Whether some node has several ranks, and the call can be done in stages.
  static bool suits(const Placement& placement, const Collective& call);

  // `context` and what derives from it are its own. The team outlives it.
  Pipeline(std::shared_ptr<Commons> commons, Team& team, ContextId context, const Venue& venue);

  // Collective. With a refusal, which is the same in all ranks, it is of no further use.
  Status open();
  const std::string& refusal() const { return refusal_; }

  bool fits(const Collective& call) const override { return suits(team_.placement(), call); }
  std::size_t operations_for(const Collective& call) const override;
  Status check_venues(std::span<const Venue> venues) const override { return node_.check_venues(venues); }
  Result<std::string_view> enqueue(std::span<const Collective> images,
                                   std::span<const Venue> venues) override;

 private:
  struct Piece;

  std::size_t piece_bytes_for(const Collective& call) const;
  Piece piece_of(const Collective& call, std::size_t offset, std::size_t size_bytes) const;
  Status reduce_within_node(Piece& piece, const Venue& venue);
  Status reduce_across_nodes(Piece& piece, const Venue& venue, const Venue& beside);
  Status gather_within_node(Piece& piece, const Venue& venue);

  std::shared_ptr<Commons> commons_;
  Team& team_;
  ContextId context_;
  std::vector<int> neighbours_;  // with this rank
  std::size_t place_ = 0;        // among them
  std::size_t rails_ = 0;
  NodeKernels node_;
  std::unique_ptr<Team> rail_;  // null in the ranks that other nodes have no match for
  std::string refusal_;
};

}  // namespace weft::coll::gpu
