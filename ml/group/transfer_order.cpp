#include "ml/group/transfer_order.h"

#include <algorithm>

namespace weft::ml {

class TransferOrder::Turn final : public stream::Work {
 public:
  Turn(TransferOrder& order, std::unique_ptr<Work> work, std::span<const Route> routes)
      : lane_(order.lane_), work_(std::move(work)) {
    for (const Route& route : routes) {
      Counts& counts = order.counts_[route];
      if (places_.try_emplace(&counts, counts.queued).second) {
        ++counts.queued;
      }
    }
  }

  std::string describe() const override { return work_->describe(); }
  std::vector<View*> views() override { return work_->views(); }
  const View* source() const override { return work_->source(); }
  void take_spaces() override { work_->take_spaces(); }
  void start() override {}
  void cancel() override {
    begin();
    work_->cancel();
  }

  std::optional<Status> poll() override {
    const auto has_come = [](const auto& place) { return place.first->started >= place.second; };
    if (!has_begun_ && lane_.severance().ok() && !std::ranges::all_of(places_, has_come)) {
      return std::nullopt;
    }
    begin();
    return work_->poll();
  }

 private:
  void begin() {
    if (!std::exchange(has_begun_, true)) {
      for (const auto& [counts, place] : places_) {
        ++counts->started;
      }
      work_->start();
    }
  }

  const Lane& lane_;
  std::unique_ptr<Work> work_;
  std::map<Counts*, std::uint64_t> places_;
  bool has_begun_ = false;
};

std::unique_ptr<stream::Work> TransferOrder::in_turn(std::unique_ptr<stream::Work> work,
                                                     std::span<const Route> routes) {
  return std::make_unique<Turn>(*this, std::move(work), routes);
}

}  // namespace weft::ml
