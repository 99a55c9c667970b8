#pragma once

#include "coll/gpu/connection.h"
#include "coll/gpu/stream/message_ranks.h"

namespace weft::coll::gpu {

// What the stream-ordered kernels of one team have in common, within a node.
struct StreamLink {
  StreamLink(std::shared_ptr<Commons> all, MessageRanks ranks,
             std::span<const device::Context* const> contexts, std::vector<int> images)
      : commons(std::move(all)),
        processes(std::move(ranks)),
        counts(std::move(images)),
        connection(commons, processes, contexts, counts) {}

  std::shared_ptr<Commons> commons;
  MessageRanks processes;
  std::vector<int> counts;
  std::vector<int> names;  // of the ranks in the caller's team, if that has other nodes
  Connection connection;
};

// One launch on one of the program's streams.
class CollectiveKernel final : public device::stream::KernelWork {
 public:
  // `description` is static text.
  CollectiveKernel(std::shared_ptr<StreamLink> link, Launch launch, std::string_view description);

  const device::Context& context() const { return *launch_.context; }
  std::string_view path() const { return path_name(launch_.plan.algorithm); }

  std::string describe() const override { return std::string(description_); }
  Needs needs() const override;
  void set_notepads(std::span<device::stream::Notepad* const> notepads, bool is_captured) override;
  Status launch(CUstream stream) override { return launch_.submit(stream); }
  Status poll() override;
  void close() override;

  // Before it is captured. Launches after the end of one of these windows then touch no buffer, and fail.
  static void end_with_windows(const std::shared_ptr<CollectiveKernel>& kernel,
                               const Registration& registered);

  // ---- As one stage of a call

  // The failure, if any, since this was last asked.
  Status take_outcome();
  // Before it is queued. Each launch then tells the other ranks what tell_trouble() said last.
  void follow_a_stage();
  void tell_trouble(bool is_in_trouble);

 private:
  void look();
  void tell_absences(std::uint64_t ranks);
  Status find_departures(std::uint64_t& absent_ranks) const;

  std::shared_ptr<StreamLink> link_;
  Launch launch_;
  std::string_view description_;
  bool has_notepads_ = false;
  bool is_in_trouble_ = false;
  Status unreported_;
  Status outcome_;
};

}  // namespace weft::coll::gpu
