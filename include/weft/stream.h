#pragma once

#include "weft/collective.h"
#include "weft/image_team.h"
#include "weft/payload.h"
#include "weft/window.h"

namespace weft {

// Communication in the order of a CUDA stream. A call returns at once. Its operation starts when the stream
// reaches it, and the stream goes on when it has ended; the buffers are in use in between. A call that is
// captured in a graph runs at each launch of the graph.
//
// Buffers are on the stream's GPU, managed, or on the host. A failure lets the stream go on, and is thrown by
// the next call on that stream, which then queues nothing.
class Stream {
 public:
  // A message is a contiguous range, or what one copy of a layout picks from it. Tags are 0 or more.
  struct Send {
    Rank to;
    SourceBytes source;
    int tag = 0;
    const Layout* layout = nullptr;
  };
  struct Receive {
    Rank from;
    DestinationBytes destination;  // the message may be shorter
    int tag = 0;
    const Layout* layout = nullptr;
  };

  // For messages and collectives within `team`. `stream` is a cudaStream_t or a CUstream, which stays the
  // program's. The first Stream on a GPU sets Weft up there, and may wait for running kernels.
  Stream(const Team& team, void* stream);

  // A receive takes the oldest message with its team, sender and tag. A send may wait for its receive.
  void send(const Send& message) const;
  void receive(const Receive& message) const;
  // Both at once, so that ranks which send to each other do not wait for each other.
  void exchange(const Send& outgoing, const Receive& incoming) const;

  // The stream goes on once the data, and the signal's change, have taken effect at the target.
  template <class T>
  void put(const Window<T>& window, const Target& target, std::type_identity_t<Local<const T>> source,
           const Signal::Change& signal = {}) const {
    put(window, target, sizeof(T), source.bytes(), signal);
  }
  template <class T>
  void get(const Window<T>& window, const Target& target, std::type_identity_t<Local<T>> destination) const {
    get(window, target, sizeof(T), destination.bytes());
  }

  // The call takes its place among the team's collectives now, unless it throws. All ranks make it on a
  // stream, and the team's first waits for them. Its buffers are on the GPU or managed, and it takes no
  // operator of the program's.
  void run(const Collective& collective) const;
  // For collectives that do not depend on each other. Small ones of a kind share one launch.
  void run_together(std::span<const Collective> collectives) const;

  // ---- The same among images, whatever the Stream's team. Those on one GPU use one stream, and one launch.

  // With a collective for each local image, and this stream for all, or a stream for each.
  void run(const ImageTeam& images, std::span<const Collective> by_image) const;
  static void run(const ImageTeam& images, std::span<const Collective> by_image,
                  std::span<const Stream> streams);
  // Each local image calls from a thread of its own, and not on a default stream. It returns when all have.
  void run(const ImageTeam::Image& image, const Collective& collective) const;

  // Throws the first failure that no call has thrown yet. Synchronise the stream first. Once all calls have
  // ended it may close old CUDA IPC mappings, which waits for running kernels.
  void check() const;

 private:
  void put(const UntypedWindow& window, const Target& target, std::size_t unit_bytes,
           const detail::LocalBytes& source, const Signal::Change& signal) const;
  void get(const UntypedWindow& window, const Target& target, std::size_t unit_bytes,
           const detail::LocalBytes& destination) const;

  Team team_;
  void* stream_;
};

}  // namespace weft
