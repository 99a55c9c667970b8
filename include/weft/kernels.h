// The host's side of communication from inside kernels. weft/device.cuh has the kernels' side.

#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "weft/device/handles.h"
#include "weft/runtime.h"
#include "weft/window.h"

namespace weft {

namespace detail {
class KernelsState;
class ImagesState;
}  // namespace detail

struct KernelOptions {
  std::uint32_t signal_count = 0;                 // the same in all ranks
  std::chrono::nanoseconds time_limit{};          // of each wait in a kernel; zero for none
  std::uint32_t version = device::abi::kVersion;  // of the headers that the program was built with
};

// Lets the kernels of a team's ranks communicate, and gives them their handles. Copies refer to the same one.
//
// The first failure in any rank ends the waits of all, for good: check() reports it, and only free() is left.
// Dropping the last copy without free() counts as a failure, waits for no other rank, and ends the handles.
class Kernels {
 public:
  // Collective, and throws in all ranks if it fails in one. It is for the GPU of the thread's current
  // context, where it may wait for running kernels. A rank with no context has no handles, but can be a
  // target.
  explicit Kernels(const Team& team, const KernelOptions& options = {});

  device::Team team() const;
  // Collective at the first call for a window, which is on the same ranks and is not dynamic. A rank with no
  // context takes part, and gets an empty handle. Dropping the window before either free() is a failure.
  template <class T>
  device::Window<T> window(const Window<T>& window) const {
    return device::detail::Access::window<T>(handle_of(window));
  }
  // For a handler whose parameters are trivially copyable, after a Medium if it has one. It is not
  // collective.
  template <class... Parameters>
  device::Handler<Parameters...> handler(const RequestHandler<Parameters...>& handler) const {
    static_assert(((detail::kIsTyped<Parameters> || std::is_same_v<Parameters, Medium>)&&...),
                  "a kernel sends only trivially copyable arguments and a Medium");
    const HandlerHandle handle = handle_of(handler.handle_, (std::is_same_v<Parameters, Medium> || ...));
    return device::detail::Access::handler<Parameters...>(handle.team, handle.number);
  }

  // ---- Into running kernels. The window has been given to window(). Copies into the source have
  // ended, and it is free on return.

  template <class T>
  void put(const Window<T>& window, const Target& target, std::type_identity_t<Local<const T>> source,
           const device::Signal::Change& change = {}) const {
    put(window, target, sizeof(T), source.bytes(), change);
  }
  void notify(Rank target, const device::Signal::Change& change) const;
  // Waits until those calls, and all calls of this rank's kernels that have ended, have taken effect.
  void quiet() const;

  // ---- Failures and the end

  // Throws the team's failure, if there is one. It does not wait: synchronise with the kernels first.
  void check() const;
  // Makes a failure, with this reason.
  void abort(const std::string& reason) const;
  // Collective, after this rank's kernels have ended. Completes their calls, and ends all handles. It throws
  // a failure that check() has not thrown.
  void free() const;

 private:
  struct HandlerHandle {
    device::abi::TeamHandle team;
    std::uint32_t number;
  };

  device::abi::WindowHandle handle_of(const UntypedWindow& window) const;
  HandlerHandle handle_of(const detail::Handle& handler, bool has_payload) const;
  void put(const UntypedWindow& window, const Target& target, std::size_t unit_bytes,
           const detail::LocalBytes& source, const device::Signal::Change& change) const;

  std::shared_ptr<detail::KernelsState> state_;
};

struct ImageOptions {
  KernelOptions kernels;
  bool maps_regions = true;  // false sends every access to another image through the proxy
};

// A team whose ranks, its images, all live in this process and on the GPU of the current context. Unlike
// those of processes, their kernels run side by side on one card.
class Images {
 public:
  Images(const Runtime& runtime, int count, const ImageOptions& options = {});

  device::Team team(Rank image) const;
  // A window on one region of this GPU's memory for each image, which outlives this object. Gives each
  // image's handle.
  template <class T>
  std::vector<device::Window<T>> window(const std::vector<std::span<T>>& regions) const {
    std::vector<std::span<std::byte>> bytes;
    bytes.reserve(regions.size());
    for (const std::span<T> region : regions) {
      bytes.push_back(std::as_writable_bytes(region));
    }
    std::vector<device::Window<T>> windows;
    for (const device::abi::WindowHandle& handle : handles_of(bytes)) {
      windows.push_back(device::detail::Access::window<T>(handle));
    }
    return windows;
  }

  void check() const;

 private:
  std::vector<device::abi::WindowHandle> handles_of(std::span<const std::span<std::byte>> regions) const;

  std::shared_ptr<detail::ImagesState> state_;
};

}  // namespace weft
