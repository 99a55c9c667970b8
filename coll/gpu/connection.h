#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "coll/gpu/commons.h"
#include "coll/gpu/direct_arrangement.h"
#include "coll/gpu/launch.h"
#include "coll/gpu/switch/switch_team.h"

namespace weft::coll::gpu {

// The ranks of a team, each in one context, with each other's scratch mapped. A process may be several ranks
// in a row, its images.
class Connection {
 public:
  // Between launches the host can keep the kernels of a shared GPU from waiting; within a stream it cannot.
  enum class Use : std::uint8_t { kBlockingCalls, kStreams };

  // There is a context for each of this process's images, and a count of images for each process.
  Connection(std::shared_ptr<Commons> commons, NodeRanks& processes,
             std::span<const device::Context* const> contexts, std::vector<int> counts);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() { release(); }

  // ---- Set-up and end (connection.cpp)

  // Collective. If any rank cannot take part, all ranks succeed and have the same refusal.
  Status open(Use use);
  // Why kernels cannot be used, or nothing.
  const std::string& refusal() const { return refusal_; }
  // Whether the kernels of some ranks would take turns on a GPU.
  bool takes_turns() const { return shares_a_gpu_ && !commons_->limits().spins_on_a_shared_gpu; }
  const device::Context& context_of(std::size_t image) const { return images_[image].workspace->context(); }
  // A call has failed, so peers may still be writing to the scratch.
  void taint() { peers_may_be_writing_ = true; }
  // Later launches return at once, and touch no peer.
  void shut();

  // ---- Calls (connection_calls.cpp). `largest_bytes` is the most that any rank has for another.

  // The launches of the next call, one for each context, given a part for each image. It is collective the
  // first time that a window is used.
  Result<std::vector<Launch>> prepare(std::span<const Collective> images, std::size_t largest_bytes);
  // The same for alike calls of one image, which fit a Bundle and most_packet_bytes().
  Launch prepare_bundle(std::span<const Collective* const> calls) const;
  std::size_t most_packet_bytes() const { return planner_->most_packet_bytes(); }
  // Once a prepared call has been launched.
  void count_call() { ++calls_; }

  // Collective, for one image in each process. Gives the name of the path.
  Result<std::string_view> run(const Collective& call, std::size_t largest_bytes);

 private:
  struct Image {
    Workspace* workspace = nullptr;
    std::unique_ptr<Scratch> scratch;
    KernelArguments arguments;  // what all its calls have in common
  };

  // What a rank tells the others after each stage of the set-up.
  struct Report {
    CUipcMemHandle scratch{};
    std::uint64_t process = 0;  // its ranks cannot open each other's handles, and use these two
    CUdeviceptr scratch_address = 0;
    CUcontext context = nullptr;
    CUuuid gpu{};
    int multiprocessors = 0;
    int images_in_context = 0;
    char failure[400] = {};
  };
  static_assert(sizeof(Report) <= NodeRanks::kMaxExchangeBytes);

  Status check_counts(Image& image);
  Status prepare_scratch(Image& image);
  Status map_peers(Image& image);
  Status map_peer(Image& image, int rank);
  Status write_trial(Image& image);
  Status read_trial(Image& image);
  Status open_switch();
  Status run_stage(Status (Connection::*stage)(Image&));
  Status share_outcome(const Status& outcome);
  void survey_gpus();
  int images_in_context_of(const Image& image) const;
  void release();

  Result<std::optional<BufferStarts>> find_starts(std::span<const Collective> images, Launch& launch);
  Result<std::shared_ptr<MappedWindow>> map_window(rma::Window& window);
  Status take_seats(std::optional<device::stream::Seat>& seat, int blocks);
  Status run_on_stream(Image& image, FunctionRef<Status(CUstream)> enqueue);

  std::shared_ptr<Commons> commons_;
  NodeRanks& processes_;
  std::vector<int> counts_;
  int ranks_ = 0;
  int first_rank_ = 0;  // of this process
  std::vector<Image> images_;

  std::vector<Report> reports_;  // by rank
  std::string refusal_;
  bool peers_may_be_writing_ = false;  // stays set after a failure
  bool is_shut_ = false;
  std::vector<device::Owned<CUdeviceptr>> mappings_;
  std::map<rma::WindowId, std::weak_ptr<MappedWindow>> windows_;  // each window keeps its own
  std::optional<Planner> planner_;
  std::optional<SwitchTeam> switch_;
  bool shares_a_gpu_ = false;
  std::uint64_t calls_ = 0;
};

}  // namespace weft::coll::gpu
