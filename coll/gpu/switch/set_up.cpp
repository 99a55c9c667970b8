#include "coll/gpu/switch/set_up.h"

#include <cstring>
#include <vector>

#include "coll/gpu/switch/descriptor_offer.h"
#include "host/base/system.h"

namespace weft::coll::gpu {
namespace {

using device::Driver;

class SetUp {
 public:
  SetUp(NodeRanks& ranks, Workspace& workspace, const Scratch& scratch, MulticastArea& area)
      : ranks_(ranks),
        workspace_(workspace),
        context_(workspace.context()),
        scratch_(scratch),
        area_(area),
        reports_(ranks.size()) {}

  // Binding would wait for ever for a rank that has failed to join. So a stage begins only when all ranks
  // have said that they have finished the last.
  Result<std::string> run() {
    for (const auto stage : {&SetUp::prepare, &SetUp::create, &SetUp::join, &SetUp::bind, &SetUp::write_trial,
                             &SetUp::read_trial}) {
      WEFT_TRY(share_outcome((this->*stage)()));
      for (int rank = 0; rank < ranks_.size(); ++rank) {
        if (reports_[rank].failure[0] != '\0') {
          return concat("rank ", rank, ": ", static_cast<const char*>(reports_[rank].failure));
        }
      }
    }
    return std::string();
  }

 private:
  static constexpr int kCreator = 0;

  // What a rank tells the others after each stage.
  struct Report {
    CUuuid gpu{};
    DescriptorOffer::Ticket object;
    std::uint64_t trial_word = 0;
    char failure[400] = {};
  };
  static_assert(sizeof(Report) <= NodeRanks::kMaxExchangeBytes);

  Status prepare() {
    WEFT_TRY(workspace_.call_driver([&] { return area_.allocate(); }));
    return workspace_.load(Kernels::Set::kForASwitch);
  }

  Status create() {
    for (int rank = 0; rank < ranks_.rank(); ++rank) {
      if (std::memcmp(&reports_[rank].gpu, &context_.gpu(), sizeof(CUuuid)) == 0) {
        return error(Code::kUnsupported, "it shares its GPU with rank ", rank);
      }
    }
    return ranks_.rank() == kCreator ? workspace_.call_driver([&] { return offer_new_object(); }) : Status();
  }

  Status offer_new_object() {
    Result<Descriptor> file = area_.create_object();
    WEFT_TRY(file.status());
    Result<std::unique_ptr<DescriptorOffer>> offer = DescriptorOffer::make(std::move(*file));
    WEFT_TRY(offer.status());
    offer_ = std::move(*offer);
    return {};
  }

  Status join() {
    return workspace_.call_driver([&] {
      WEFT_TRY(ranks_.rank() == kCreator ? Status() : import_object());
      return area_.join();
    });
  }

  Status import_object() {
    Result<Descriptor> file = DescriptorOffer::take(reports_[kCreator].object);
    if (!file.ok()) {
      return file.status().within(concat("cannot get the multicast object of rank ", kCreator));
    }
    return area_.import_object(*file);
  }

  Status bind() {
    return workspace_.call_driver([&] { return area_.bind(); });
  }

  // The driver's consent does not show that the switch delivers.
  Status write_trial() {
    const CUdeviceptr to_all = area_.all() + ranks_.rank() * sizeof(trial_word_);
    const Kernels& kernels = workspace_.kernels(Kernels::Set::kForASwitch);
    WEFT_TRY(workspace_.call_driver(
        [&] { return kernels.launch_trial_write(to_all, trial_word_, scratch_.stream.get()); }));
    return wait_for_stream();
  }

  Status read_trial() {
    WEFT_TRY(workspace_.call_driver([&] {
      return context_.driver().call(&Driver::memcpy_async, device::device_address(scratch_.mailbox().trial),
                                    area_.own(), ranks_.size() * sizeof(trial_word_), scratch_.stream.get());
    }));
    WEFT_TRY(wait_for_stream());
    for (int rank = 0; rank < ranks_.size(); ++rank) {
      if (scratch_.mailbox().trial[rank] != reports_[rank].trial_word) {
        return error(Code::kSystem, "a trial write of rank ", rank, " through the switch did not arrive");
      }
    }
    return {};
  }

  Status share_outcome(const Status& outcome) {
    Report mine{.gpu = context_.gpu(), .trial_word = trial_word_};
    if (offer_ != nullptr) {
      mine.object = offer_->ticket();
    }
    outcome.message().copy(mine.failure, sizeof(mine.failure) - 1);
    return ranks_.exchange(bytes_of(mine), std::as_writable_bytes(std::span(reports_)));
  }

  Status wait_for_stream() {
    CUresult outcome = CUDA_ERROR_NOT_READY;
    WEFT_TRY(ranks_.wait_until([&] {
      outcome = workspace_.query(scratch_.stream.get());
      return outcome != CUDA_ERROR_NOT_READY;
    }));
    return context_.driver().check(outcome, "a trial write through the switch");
  }

  NodeRanks& ranks_;
  Workspace& workspace_;
  const device::Context& context_;
  const Scratch& scratch_;
  MulticastArea& area_;
  std::uint64_t trial_word_ = random_bits();  // the memory may still hold that of an earlier team
  std::unique_ptr<DescriptorOffer> offer_;
  std::vector<Report> reports_;
};

}  // namespace

Result<std::string> set_up_switch(NodeRanks& ranks, Workspace& workspace, const Scratch& scratch,
                                  MulticastArea& area) {
  return SetUp(ranks, workspace, scratch, area).run();
}

}  // namespace weft::coll::gpu
