#pragma once

#include "coll/team.h"

namespace weft::runtime {
class Instance;
}

namespace weft::tools {

// One collective at one size, on sums of integers, so that all methods give the same result.
struct Problem {
  using Word = std::uint32_t;

  static Buffer buffer_of(const std::vector<Word>& words) {
    return Buffer::host(words.data(), words.size() * sizeof(Word));
  }

  // On buffers of the sizes of `input` and `output`.
  coll::Collective call_on(const Buffer& from, const Buffer& to, int root) const {
    using enum coll::Collective::Kind;
    const bool is_root = rank == root;
    const bool has_input = kind != kBroadcast && (kind != kScatter || is_root);
    const bool has_output = kind == kExscan ? rank != 0 : (kind != kReduce && kind != kGather) || is_root;
    const Buffer& filled = kind == kBroadcast && is_root ? from : to;
    return {.kind = kind,
            .input = has_input ? from : Buffer(),
            .output = has_output ? filled : Buffer(),
            .root = coll::has_root(kind) ? root : 0,
            .combination = {{ElementType::kUint32}}};
  }
  coll::Collective call_on_host(int root) const { return call_on(buffer_of(input), buffer_of(output), root); }

  coll::Collective::Kind kind = coll::Collective::Kind::kBarrier;
  int rank = 0;
  std::vector<Word> input;
  std::vector<Word> output;
};

// Where the tuner's methods compete. The calls that take a problem are collective.
class Arena {
 public:
  virtual ~Arena() = default;

  // Empty unless its calls are stream-ordered.
  virtual std::string gpu_name() const { return {}; }
  virtual bool has_choice(coll::Collective::Kind /*kind*/) const { return true; }

  // Takes on a problem, and checks each method's result. The built-in choice comes first, and not again under
  // its own name.
  virtual Result<std::vector<coll::Method>> enter(Problem& problem) = 0;
  // Returns when all calls have ended. The root moves on, or it could run ahead of the others.
  virtual Status run(const Problem& problem, coll::Method method, int calls) = 0;
};

// Blocking calls on host memory, by each of Weft's algorithms.
Result<std::unique_ptr<Arena>> open_host_arena(coll::Team& team);
// The world's stream-ordered calls, by Weft and by NCCL. The ranks of a node take its GPUs in turn.
Result<std::unique_ptr<Arena>> open_stream_arena(runtime::Instance& instance);

}  // namespace weft::tools
