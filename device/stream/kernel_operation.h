#pragma once

#include <list>
#include <memory>

#include "device/stream/kernel_work.h"
#include "device/stream/operation.h"
#include "device/stream/turn.h"

namespace weft::device::stream {

// Work of the GPU's. The host learns of its end and its failure only by looking.
class KernelOperation final : public Operation {
 public:
  // What the calling thread needs without the lane's lock, when the operation may already have gone.
  struct Launch {
    Status submit() const;

    Venue venue;
    std::shared_ptr<KernelWork> work;
    std::vector<Notepad*> notepads;
    std::vector<std::shared_ptr<Turn>> waits_for;
    std::shared_ptr<Turn> turn;
    Retirement retirement;
    bool meets_graphs = false;                       // if it is not captured
    std::shared_ptr<GraphOrder::Nodes> graph_nodes;  // if it is
    std::vector<std::shared_ptr<Turn>> precede_graphs;

   private:
    Status enqueue_work() const;
  };

  // The station has enough notepads.
  KernelOperation(const Venue& venue, std::shared_ptr<KernelWork> work);
  ~KernelOperation() override;

  // For the last of `operations`. Together with those that it does not wait for it fits `most_blocks`.
  static Launch plan_launch(std::list<KernelOperation>& operations, int most_blocks, bool orders_graphs);
  // The most that the captured operations of a context, or its others, could take with no cap.
  static int blocks_in(const std::list<KernelOperation>& operations, const Context& context,
                       bool are_captured);

  std::string describe() const override { return work_->describe(); }
  std::size_t weight() const override { return notepads_.size(); }
  bool advance(Status& failure) override;
  Status fail(const Status& fault) override;
  bool is_due() const override { return !venue().is_captured() && !is_over_; }
  bool is_over() const override { return is_over_; }

  void close() { work_->close(); }

 private:
  // An owner's work forms a chain, so it takes no more than its largest link, and waiting for its last link
  // waits for all.
  struct Chain {
    const KernelOperation* last;
    int blocks;
  };

  // The newest first.
  static std::vector<Chain> chains_of(const std::list<KernelOperation>& operations,
                                      FunctionRef<bool(const KernelOperation&)> counts);
  void order_with_graphs(const std::list<KernelOperation>& operations, Launch& launch);
  bool has_ended() const;

  std::shared_ptr<KernelWork> work_;
  KernelWork::Needs needs_;
  std::vector<Notepad*> notepads_;
  std::shared_ptr<Turn> turn_;
  std::shared_ptr<GraphOrder::Nodes> graph_nodes_;
  bool is_over_ = false;
};

}  // namespace weft::device::stream
