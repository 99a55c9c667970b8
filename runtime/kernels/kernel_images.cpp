#include "runtime/kernels/kernel_images.h"

#include "device/endpoint/gpu_side.h"
#include "host/proxy/member.h"
#include "runtime/kernels/support.h"

namespace weft::runtime {
namespace {

constexpr int kMostImages = 256;

}  // namespace

struct KernelImages::Image {
  std::unique_ptr<device::endpoint::GpuSide> gpu;
  std::unique_ptr<proxy::Member> member;
};

KernelImages::KernelImages(KernelSupport& support, bool maps_regions)
    : support_(support), maps_regions_(maps_regions) {}

KernelImages::~KernelImages() {
  close();
}

Result<std::shared_ptr<KernelImages>> KernelImages::create(KernelSupport& support, int count,
                                                           const KernelEndpoint::Options& options,
                                                           bool maps_regions) {
  WEFT_TRY(KernelEndpoint::check(options));
  if (count < 1 || count > kMostImages) {
    return error(Code::kInvalidArgument, "there can be 1 to ", kMostImages, " images, not ", count);
  }
  std::shared_ptr<KernelImages> team(
      new KernelImages(support, maps_regions && support.settings_.gpu_direct != 0));
  WEFT_TRY(team->set_up(count, options));
  support.add(team);
  return team;
}

Status KernelImages::set_up(int count, const KernelEndpoint::Options& options) {
  std::vector<device::endpoint::Way> ways;
  for (int rank = 0; rank < count; ++rank) {
    auto gpu = support_.open_gpu({rank, count, options.signal_count, options.time_limit});
    WEFT_TRY(gpu.status());
    if (*gpu == nullptr) {
      return support_.lack_of_gpu();
    }
    ways.push_back({.has_gpu = true, .image = maps_regions_ ? gpu->get() : nullptr});
    images_.push_back({std::move(*gpu), nullptr});
  }
  const ContextId context = derive(ContextId{hash_text("images")}, ++support_.image_teams_made_);
  const std::vector<Peer> peers(images_.size(), PeerTable::self());
  for (Image& image : images_) {
    WEFT_TRY(image.gpu->connect(ways));
    auto joined = support_.proxy().join({context, image.gpu->handle().rank, peers, image.gpu.get()});
    WEFT_TRY(joined.status());
    image.member = std::move(*joined);
    const std::span<std::byte> scratch = image.gpu->scratch();
    image.member->add_window(0, {.memory = scratch.data(), .size_bytes = scratch.size()});
  }
  return {};
}

int KernelImages::size() const {
  return static_cast<int>(images_.size());
}

device::abi::TeamHandle KernelImages::team(int image) const {
  return images_[static_cast<std::size_t>(image)].gpu->handle();
}

Status KernelImages::check_regions(std::span<const Buffer> regions) const {
  if (regions.size() != images_.size()) {
    return error(Code::kInvalidArgument, "there are ", regions.size(), " regions for ", images_.size(),
                 " images");
  }
  if (window_count_ == KernelEndpoint::kMostWindows) {
    return error(Code::kOutOfResources, "images cannot have more than ", window_count_, " windows");
  }
  for (std::size_t image = 0; image < regions.size(); ++image) {
    const Buffer& region = regions[image];
    const Status checked = region.on_host() && region.size != 0
                               ? error(Code::kInvalidArgument, "the region is not in GPU memory")
                               : images_[image].gpu->check_owns(region);
    if (!checked.ok()) {
      return checked.within(concat("image ", image));
    }
  }
  return {};
}

Result<std::vector<device::abi::WindowHandle>> KernelImages::add_window(std::span<const Buffer> regions) {
  WEFT_TRY(check_regions(regions));
  const std::uint32_t number = ++window_count_;
  std::vector<device::endpoint::Part> parts;
  for (const Buffer& region : regions) {
    parts.push_back({.size_bytes = region.size, .on_this_gpu = region.size != 0 ? region.data : nullptr});
  }
  std::vector<device::abi::WindowHandle> handles;
  for (const Image& image : images_) {
    const Buffer& own = regions[handles.size()];
    Result<const device::abi::Region*> table = image.gpu->add_window(number, parts, nullptr);
    WEFT_TRY(table.status());
    image.member->add_window(number, {.memory = own.data, .size_bytes = own.size});
    handles.push_back({image.gpu->handle(), *table, number});
  }
  return handles;
}

Status KernelImages::failure() {
  for (const Image& image : images_) {
    if (Status found = image.member != nullptr ? image.member->failure() : Status(); !found.ok()) {
      has_reported_ = true;
      return found;
    }
  }
  return {};
}

// All are aborted before the first waits for the kernels.
void KernelImages::close() {
  if (const Status unreported = has_reported_ ? Status() : failure(); !unreported.ok()) {
    report(unreported.message());
  }
  for (const Image& image : images_) {
    if (image.member != nullptr) {
      image.member->fail(error(Code::kMisuse, "the images have been destroyed"));
    }
  }
  for (Image& image : images_) {
    image.member.reset();
  }
  images_.clear();
}

}  // namespace weft::runtime
