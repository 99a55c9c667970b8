#pragma once

#include <atomic>
#include <cstddef>
#include <vector>

namespace weft::stand_in {

using Bytes = std::vector<std::byte>;

struct Message {
  int rank = 0;  // of the other end
  Bytes bytes;   // of one that is to be received, only the size counts
};

// Queues between all ranks of a communicator, in a memory file. As in NCCL, nothing notices a rank's death.
class Wires {
 public:
  static constexpr int kMostRanks = 8;

  // Writes the path through which other processes open the file.
  static bool create(char* path, std::size_t capacity);

  Wires(const char* path, int rank, int ranks);
  Wires(const Wires&) = delete;
  Wires& operator=(const Wires&) = delete;
  ~Wires();

  bool is_open() const { return shared_ != nullptr; }
  bool all_have_joined() const;

  // False if `stop` was set first, or if a message has another size than its receive.
  bool exchange(const std::vector<Message>& outgoing, std::vector<Message>& incoming,
                const std::atomic<bool>& stop);

 private:
  struct Shared;

  Shared* shared_ = nullptr;
  int rank_;
  int ranks_;
};

}  // namespace weft::stand_in
