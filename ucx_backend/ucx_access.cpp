#include "ucx_backend/ucx_access.h"

#include <algorithm>
#include <utility>

#include "ucx_backend/registration.h"

namespace weft::ucx {
namespace {

// Both limits are per link.
constexpr std::size_t kMaxAccessesInFlight = 64;
// A put ends here once its source is free, but an emulating target holds an acknowledgement for it until we
// take that.
constexpr std::uint64_t kMaxUnconfirmedPuts = 1024;

// The last byte of a key, after UCP's own.
enum Place : char { kOnHost = 'H', kOnGpu = 'G' };

class UcxExposure final : public Exposure {
 public:
  explicit UcxExposure(Worker& worker) : worker_(worker), registration_(worker.context()) {}
  UcxExposure(const UcxExposure&) = delete;
  UcxExposure& operator=(const UcxExposure&) = delete;

  ~UcxExposure() override {
    if (uses_gpu_) {
      worker_.remove_gpu_user();
    }
  }

  // UCP may emulate a peer's access with a copy.
  void count_as_gpu_user() {
    uses_gpu_ = true;
    worker_.add_gpu_user();
  }

  ucs_status_t map(const Buffer& memory) {
    const ucs_status_t status = registration_.map(memory);
    return status == UCS_OK ? pack_key(memory.on_host() ? kOnHost : kOnGpu) : status;
  }

  std::string key() const override { return key_; }

 private:
  ucs_status_t pack_key(Place place) {
    void* packed = nullptr;
    std::size_t packed_bytes = 0;
    const ucs_status_t status = ucp_rkey_pack(worker_.context(), registration_.get(), &packed, &packed_bytes);
    if (status == UCS_OK) {
      key_.assign(static_cast<const char*>(packed), packed_bytes).push_back(place);
      ucp_rkey_buffer_release(packed);
    }
    return status;
  }

  Worker& worker_;
  bool uses_gpu_ = false;
  Registration registration_;
  std::string key_;
};

class UcxMemory final : public RemoteMemory {
 public:
  UcxMemory(Link& link, GpuMemory& gpu, RemoteKey key) : link_(link), gpu_(gpu), key_(std::move(key)) {}
  UcxMemory(const UcxMemory&) = delete;
  UcxMemory& operator=(const UcxMemory&) = delete;

  // UCP reads the key of a queued access when it sends it. Destroying a key does not touch its endpoint,
  // which may have been closed by then.
  ~UcxMemory() override {
    if (link_.accesses_in_flight != 0) {
      link_.spent_keys.push_back(std::move(key_));
    }
  }

  bool carries(const Buffer& local) override { return gpu_.admits(local, link_); }

  bool try_put(std::uint64_t address, const Buffer& source, Completion& sent) override {
    if (ends_at_once(source.size == 0, sent)) {
      return true;
    }
    if (!has_room() || link_.puts_started - link_.puts_confirmed >= kMaxUnconfirmedPuts) {
      return false;
    }
    gpu_.introduce(source);
    Operation& put = link_.tracker.begin(link_, Operation::Kind::kAccess, &sent);
    const ucp_request_param_t parameters = Operations::parameters_for(put, source.space);
    void* request = gpu_.shield([&] {
      return ucp_put_nbx(link_.endpoint, source.data, source.size, address, key_.get(), &parameters);
    });
    // At half the limit, so that a stream of puts need not stop.
    if (++link_.puts_started - link_.puts_before_last_flush >= kMaxUnconfirmedPuts / 2) {
      link_.tracker.flush(link_, nullptr);
    }
    link_.tracker.follow(put, request);
    return true;
  }

  bool try_get(const Buffer& destination, std::uint64_t address, Completion& received) override {
    if (ends_at_once(destination.size == 0, received)) {
      return true;
    }
    if (!has_room()) {
      return false;
    }
    gpu_.introduce(destination);
    Operation& get = link_.tracker.begin(link_, Operation::Kind::kAccess, &received);
    const ucp_request_param_t parameters = Operations::parameters_for(get, destination.space);
    void* request = gpu_.shield([&] {
      return ucp_get_nbx(link_.endpoint, destination.data, destination.size, address, key_.get(),
                         &parameters);
    });
    link_.tracker.follow(get, request);
    return true;
  }

  void flush(Completion& flushed) override {
    if (!ends_at_once(link_.puts_confirmed == link_.puts_started, flushed)) {
      link_.tracker.flush(link_, &flushed);
    }
  }

 private:
  bool has_room() const { return link_.accesses_in_flight < kMaxAccessesInFlight; }

  bool ends_at_once(bool has_nothing_to_do, Completion& completion) const {
    if (link_.is_open() && !has_nothing_to_do) [[likely]] {
      return false;
    }
    completion.complete(link_.is_open() ? Status() : link_.loss());
    return true;
  }

  Link& link_;
  GpuMemory& gpu_;
  RemoteKey key_;
};

}  // namespace

Result<std::unique_ptr<Exposure>> UcxAccess::expose(const Buffer& memory) {
  if (!memory.on_host() && !gpu_.admits(memory)) {
    return error(Code::kUnsupported, "UCX is not given this GPU memory");
  }
  auto exposure = std::make_unique<UcxExposure>(worker_);
  std::string logged;
  const ErrorLog log(logged);
  ucs_status_t status = UCS_OK;
  if (!memory.on_host()) {
    status = exposure->map(memory);
  } else if (memory.size != 0) {
    gpu_.without_pinning([&] { status = exposure->map(memory); });
  }
  if (status != UCS_OK) {
    // A GPU has room for only so many registrations.
    return error(memory.on_host() ? Code::kSystem : Code::kUnsupported, "UCX could not register ",
                 memory.size, " bytes: ", explain(status, logged));
  }
  const auto has_rdma = [](const std::unique_ptr<Link>& link) {
    return link && link->medium == Medium::kRdma;
  };
  if (!memory.on_host() && (policy_ == Rma::kAlways || std::ranges::any_of(links_, has_rdma))) {
    exposure->count_as_gpu_user();
  }
  return std::unique_ptr<Exposure>(std::move(exposure));
}

Result<std::unique_ptr<RemoteMemory>> UcxAccess::reach(Peer owner, std::string_view key) {
  Link& link = *links_[index_of(owner)];
  if (!link.is_open()) {
    return link.loss();
  }
  if (key.empty()) {
    return error(Code::kUnsupported, "the peer has exposed no memory to UCX");
  }
  if (policy_ != Rma::kAlways && link.medium != Medium::kRdma) {
    return error(Code::kUnsupported, "UCX has no RDMA to the peer");
  }
  if (key.back() == kOnGpu && !gpu_.support().ok()) {
    return error(Code::kUnsupported, "the peer's memory is on a GPU, but ", gpu_.support().message());
  }
  if (key.back() == kOnGpu && gpu_.shuns(link)) {
    return error(Code::kUnsupported, "the peer's memory is on a GPU, but UCX reaches it by TCP");
  }
  std::string logged;
  const ErrorLog log(logged);
  ucp_rkey_h unpacked = nullptr;
  if (const ucs_status_t status = ucp_ep_rkey_unpack(link.endpoint, key.data(), &unpacked);
      status != UCS_OK) {
    return error(Code::kSystem, "UCX could not use the key of a peer's memory: ", explain(status, logged));
  }
  return std::unique_ptr<RemoteMemory>(
      std::make_unique<UcxMemory>(link, gpu_, RemoteKey(unpacked, ucp_rkey_destroy)));
}

}  // namespace weft::ucx
