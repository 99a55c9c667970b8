#include <algorithm>

#include "device/endpoint/gpu_side.h"
#include "host/proxy/member.h"
#include "host/rma/core.h"
#include "runtime/kernels/agreement.h"
#include "runtime/kernels/endpoint.h"
#include "runtime/kernels/support.h"

namespace weft::runtime {
namespace {

using device::endpoint::Part;
using device::endpoint::Use;

// What a rank tells the others of its region.
struct Offered {
  rma::WindowId window{};
  std::optional<Share> share;
};

constexpr std::uint32_t kNeverByReference = UINT32_MAX;

std::vector<Part> parts_of(const rma::Window& window, const std::vector<Offered>& offers,
                           std::uint32_t least_reference_bytes, const Settings& settings) {
  std::vector<Part> parts;
  for (int rank = 0; rank < window.size(); ++rank) {
    Part& part = parts.emplace_back();
    part.size_bytes = window.size_bytes(rank);
    part.least_reference_bytes = window.has_network_to(rank) ? least_reference_bytes : kNeverByReference;
    if (part.size_bytes == 0 || (rank != window.rank() && settings.gpu_direct == 0)) {
      continue;
    }
    if (const std::optional<Buffer> memory = window.mapped(rank)) {
      (memory->on_host() ? part.on_host : part.on_this_gpu) = memory->data;
    } else {
      part.share = offers[static_cast<std::size_t>(rank)].share;
    }
  }
  return parts;
}

Status check_same_window(const std::vector<Offered>& offers) {
  const auto other =
      std::ranges::find_if(offers, [&](const Offered& offer) { return offer.window != offers[0].window; });
  if (other != offers.end()) {
    return error(Code::kMismatch, "ranks 0 and ", other - offers.begin(), " give different windows");
  }
  return {};
}

}  // namespace

Status KernelEndpoint::check_window(const rma::Window& window) const {
  if (*window.group() != *group_) {
    return error(Code::kInvalidArgument,
                 "the window is on other ranks than the kernels, or in another order");
  }
  if (support_.windows_.find(window.id())->is_dynamic()) {
    return error(Code::kUnsupported, "kernels cannot use a dynamic window");
  }
  if (windows_.size() == kMostWindows) {
    return error(Code::kOutOfResources, "kernels cannot have more than ", kMostWindows, " windows at once");
  }
  const Buffer own = window.local();
  if (gpu_ == nullptr && !own.on_host() && own.size != 0) {
    return error(Code::kInvalidArgument,
                 "the region is on a GPU, but no CUDA context was current when the kernels' team was made");
  }
  return gpu_ != nullptr ? gpu_->check_owns(own) : Status();
}

std::uint32_t KernelEndpoint::take_window_number() {
  const auto is_taken = [&](const auto& entry) { return entry.second.number == last_window_number_; };
  do {
    last_window_number_ = last_window_number_ % kMostWindows + 1;
  } while (std::ranges::any_of(windows_, is_taken));
  return last_window_number_;
}

std::uint32_t KernelEndpoint::find_least_reference_bytes(rma::Window& window) const {
  if (gpu_ == nullptr) {
    return kNeverByReference;
  }
  const Buffer sample = gpu_->classify(gpu_->scratch().data(), gpu_->scratch().size());
  return window.find_network(sample) ? static_cast<std::uint32_t>(support_.settings_.gpu_proxy_rdma_bytes)
                                     : kNeverByReference;
}

Status KernelEndpoint::add_window(rma::Window& window) {
  WEFT_TRY(check_is_open());
  if (windows_.contains(window.id())) {
    return {};
  }
  const Call call(*this);
  // A rank that knows of a failure stays away.
  const auto absence = [&](int /*rank*/) { return member_->failure(); };
  WEFT_TRY(member_->failure());
  Agreement agreement(support_.messenger_, channel_, absence);

  const Buffer own = window.local();
  const Status checked = check_window(window);
  const bool offers_share = checked.ok() && has_neighbours_ && !own.on_host() && own.size != 0;
  Result<std::vector<Offered>> offers =
      agreement.exchange(Offered{window.id(), offers_share ? gpu_->share(own) : std::nullopt}, checked);
  WEFT_TRY(offers.status());
  WEFT_TRY(check_same_window(*offers));

  const std::uint32_t number = take_window_number();
  const std::uint32_t least_bytes = find_least_reference_bytes(window);
  Result<const device::abi::Region*> regions =
      gpu_ == nullptr ? Result<const device::abi::Region*>(nullptr)
                      : gpu_->add_window(number, parts_of(window, *offers, least_bytes, support_.settings_),
                                         support_.windows_.pin(window.id()));
  member_->add_window(number, {own.data, own.size, own.on_host(), window.watch(), least_bytes});
  windows_[window.id()] = {number, regions.ok() ? *regions : nullptr};
  Status agreed = agreement.meet(regions.status());
  if (!agreed.ok()) {
    close_window(window);
    remove_window(window, {});
  }
  return agreed;
}

Result<KernelEndpoint::Added> KernelEndpoint::find(const rma::Window& window) const {
  const auto found = windows_.find(window.id());
  if (found == windows_.end()) {
    return error(Code::kMisuse, "the window has not been given to the kernels");
  }
  return found->second;
}

Result<device::abi::WindowHandle> KernelEndpoint::window(const rma::Window& window) const {
  WEFT_TRY(check_has_handles());
  Result<Added> added = find(window);
  WEFT_TRY(added.status());
  return device::abi::WindowHandle{gpu_->handle(), added->regions, added->number};
}

void KernelEndpoint::close_window(const rma::Window& window) {
  if (Result<Added> added = find(window); added.ok()) {
    const Call call(*this);
    // After a failure, which stays to be reported, kernels may not have come to their end yet.
    const bool is_quiet = member_->quiet().ok();
    if (gpu_ != nullptr) {
      gpu_->remove_window(added->number, is_quiet ? Use::kEnded : Use::kMayGoOn);
    }
  }
}

void KernelEndpoint::remove_window(const rma::Window& window, const Status& freed) {
  if (const auto added = windows_.extract(window.id())) {
    const Call call(*this);
    if (!freed.ok()) {
      member_->fail(freed.within(concat("rank ", rank(), " cannot free a window of the kernels")));
    }
    member_->remove_window(added.mapped().number);
  }
}

void KernelEndpoint::drop_window(const rma::Window& window) {
  const auto added = windows_.extract(window.id());
  if (!added) {
    return;
  }
  const Call call(*this);
  member_->fail(
      error(Code::kMisuse, "rank ", rank(), " has destroyed a window of the kernels without freeing it"));
  // A handler cannot wait. The orders that are under way then end while the GPU's side waits for its kernels.
  if (!lane().in_progress()) {
    member_->remove_window(added.mapped().number);
  }
  if (gpu_ != nullptr) {
    gpu_->remove_window(added.mapped().number, Use::kMayGoOn);
  }
}

}  // namespace weft::runtime
