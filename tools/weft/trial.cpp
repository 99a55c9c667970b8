#include "tools/weft/trial.h"

#include <algorithm>

#include "host/layout/builders.h"
#include "host/memory/sharing.h"
#include "host/messaging/setup_collectives.h"
#include "host/observe/recorder.h"
#include "runtime/instance.h"
#include "tools/weft/samples.h"
#include "tools/weft/table.h"
#include "tools/weft/trial_job.h"

namespace weft::tools {
namespace {

using device::MemoryKind;

enum class Shape : std::uint8_t { kSmall, kContiguous, kStrided, kIrregular };

struct Transfer {
  const char* title;
  MemoryKind from;
  MemoryKind to = MemoryKind::kDevice;
  Shape shape = Shape::kContiguous;
};

constexpr Transfer kTransfers[] = {
    {"cudaMalloc", MemoryKind::kDevice},
    {"cudaMalloc, 8 bytes", MemoryKind::kDevice, MemoryKind::kDevice, Shape::kSmall},
    {"cudaMalloc, strided", MemoryKind::kDevice, MemoryKind::kDevice, Shape::kStrided},
    {"cudaMalloc, many uneven blocks", MemoryKind::kDevice, MemoryKind::kDevice, Shape::kIrregular},
    {"cudaMalloc to managed", MemoryKind::kDevice, MemoryKind::kManaged},
    {"managed", MemoryKind::kManaged},
    {"cudaMallocAsync", MemoryKind::kPool},
    {"cuMemCreate", MemoryKind::kVirtual},
    {"host to GPU", MemoryKind::kPageable},
    {"GPU to host", MemoryKind::kDevice, MemoryKind::kPageable},
};

constexpr int kDataTag = 0;
constexpr int kSetupTag = 1;
constexpr std::size_t kBlocks = 8192;
constexpr std::int64_t kStrideBytes = Samples::kSizeBytes / kBlocks;

Result<LayoutPtr> layout_of(Shape shape) {
  if (shape == Shape::kSmall || shape == Shape::kContiguous) {
    return bytes_layout(shape == Shape::kSmall ? 8 : Samples::kSizeBytes);
  }
  Result<LayoutPtr> word = bytes_layout(8);
  WEFT_TRY(word.status());
  if (shape == Shape::kStrided) {
    return vector_layout(**word, kBlocks, 1, kStrideBytes);
  }
  std::vector<LayoutBlock> blocks(kBlocks);
  for (std::size_t block = 0; block < kBlocks; ++block) {
    blocks[block] = {static_cast<std::int64_t>(block) * kStrideBytes, 1 + hash_combine(0, block) % 4};
  }
  return indexed_layout(**word, blocks);
}

class Trial {
 public:
  Trial(runtime::Instance& instance, Samples& samples)
      : instance_(instance),
        samples_(samples),
        channel_(instance.world().channel()),
        partner_((*channel_.group)[1 - channel_.rank]),
        recorder_(instance.lane().observer().turn_on()) {}

  // The transfer's line of the table, which is whole only at rank 1.
  Result<std::vector<std::string>> run(const Transfer& transfer) {
    // Both ranks make both buffers, so that rank 1 can ask about memory like the sender's.
    Result<std::byte*> from = samples_.allocate(transfer.from);
    Result<std::byte*> to = from.ok() ? samples_.allocate(transfer.to) : from.status();
    Result<std::vector<int>> made = setup_allgather<int>(instance_.messenger(), channel_, kSetupTag, to.ok());
    WEFT_TRY(made.status());
    if (std::count(made->begin(), made->end(), 0) != 0) {
      const std::string cause(to.ok() ? "GPU 0 does not give this memory" : to.status().message());
      return std::vector<std::string>{transfer.title, "not tried", cause};
    }

    Result<LayoutPtr> layout = layout_of(transfer.shape);
    WEFT_TRY(layout.status());
    View source = instance_.classify(*from, (*layout)->size_bytes());
    if (transfer.shape == Shape::kStrided || transfer.shape == Shape::kIrregular) {
      source.layout = layout->get();
    }
    const Buffer target = instance_.classify(*to, source.size);
    // The first transfers set the link up, and may take a slower path meanwhile.
    WEFT_TRY(pass(source, target));
    WEFT_TRY(pass(source, target));
    before_ = tallies();
    WEFT_TRY(pass(source, target));
    return explain(transfer.title, source, target);
  }

 private:
  Status pass(const View& source, const Buffer& target) {
    const auto value = static_cast<std::byte>(++passes_);
    Messenger& messenger = instance_.messenger();
    if (channel_.rank == 0) {
      WEFT_TRY(samples_.fill(source.origin, value));
      WEFT_TRY(setup_barrier(messenger, channel_, kSetupTag));
      SendRequest sent;
      messenger.send(channel_, 1, kDataTag, source, sent);
      return instance_.lane().wait(sent);
    }
    // A small message takes another path if its receive comes late.
    ReceiveRequest received;
    messenger.receive(channel_, 0, kDataTag, target, received);
    const Status met = setup_barrier(messenger, channel_, kSetupTag);
    WEFT_TRY(instance_.lane().wait(received));
    WEFT_TRY(met);
    Result<std::vector<std::byte>> contents = samples_.read(target.data);
    WEFT_TRY(contents.status());
    contents->resize(target.size);
    const bool is_right = *contents == std::vector<std::byte>(target.size, value);
    return is_right ? Status() : error(Code::kSystem, "the wrong data arrived");
  }

  Recorder::Tallies tallies() const {
    const std::size_t slot = index_of(partner_);
    return slot < recorder_.tallies().size() ? recorder_.tallies()[slot] : Recorder::Tallies{};
  }

  bool took(Protocol path) const {
    const auto index = static_cast<std::size_t>(path);
    return tallies()[index].operations != before_[index].operations;
  }

  std::vector<std::string> explain(const char* title, const View& source, const Buffer& target) {
    constexpr const char* kPinnedPath = "through pinned memory";
    if (!instance_.lane().is_neighbour(partner_)) {
      return {title, "as between nodes", "WEFT_TRANSPORT or WEFT_RANKS_PER_NODE says so"};
    }
    if (took(Protocol::kGpuOneCopy)) {
      return {title, "one copy", "the receiver maps the sender's memory by CUDA IPC"};
    }
    if (took(Protocol::kGpuDepot)) {
      return {title, "two copies, by Weft's GPU buffer", why_not_mapped(source)};
    }
    if (source.on_host() || target.on_host()) {
      return {title, kPinnedPath, "one side is host memory"};
    }
    if (took(Protocol::kGpuStaged)) {
      return {title, kPinnedPath, kIpcDoesNotWork};
    }
    return {title, "through the host, eagerly", "it is within WEFT_GPU_EAGER_BYTES"};
  }

  static std::string why_not_mapped(const View& source) {
    if (const Result<Share> share = source.space->sharing()->share(source.buffer()); !share.ok()) {
      return std::string(share.status().message());
    }
    return source.is_contiguous()
               ? "the allocation exceeds WEFT_GPU_MAPPED_BYTES"
               : "the layout is too long to send, or the allocation exceeds WEFT_GPU_MAPPED_BYTES";
  }

  runtime::Instance& instance_;
  Samples& samples_;
  const Channel& channel_;
  Peer partner_;
  const Recorder& recorder_;
  Recorder::Tallies before_{};
  int passes_ = 0;
};

Status try_all(runtime::Instance& instance, Samples& samples) {
  if (instance.world().size() != 2) {
    return error(Code::kInvalidArgument, "the trial needs 2 ranks, not ", instance.world().size());
  }
  const LaneGuard guard(instance.lane());
  Trial trial(instance, samples);
  Table rows;
  for (const Transfer& transfer : kTransfers) {
    Result<std::vector<std::string>> row = trial.run(transfer);
    WEFT_TRY(row.status().within(transfer.title));
    rows.push_back(*row);
  }
  if (instance.world().rank() == 1) {
    print_table(rows);
  }
  return {};
}

}  // namespace

Status run_trial() {
  Result<Samples> samples = Samples::open();
  WEFT_TRY(samples.status());
  Result<std::shared_ptr<runtime::Instance>> instance = runtime::Instance::start();
  WEFT_TRY(instance.status());
  if (Status tried = try_all(**instance, *samples); !tried.ok()) {
    (*instance)->abandon();
    return tried;
  }
  return (*instance)->finalize();
}

}  // namespace weft::tools
