#include "tests/device/nccl_stand_in/wires.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <span>

namespace weft::stand_in {
namespace {

// Holds one piece of a stream of bytes at a time.
struct Wire {
  std::atomic<std::size_t> filled_bytes;
  std::array<std::byte, 256 << 10> piece;
};

// Each of these moves what it can, and leaves the rest in `data`.

void push(Wire& wire, std::span<const std::byte>& data) {
  if (!data.empty() && wire.filled_bytes == 0) {
    const std::size_t length = std::min(data.size(), wire.piece.size());
    std::memcpy(wire.piece.data(), data.data(), length);
    wire.filled_bytes = length;
    data = data.subspan(length);
  }
}

bool pull(Wire& wire, std::span<std::byte>& data) {
  const std::size_t length = data.empty() ? 0 : wire.filled_bytes.load();
  if (length == 0) {
    return true;
  }
  if (length != std::min(data.size(), wire.piece.size())) {
    return false;
  }
  std::memcpy(data.data(), wire.piece.data(), length);
  wire.filled_bytes = 0;
  data = data.subspan(length);
  return true;
}

// What is left of the first message for each rank that has not all passed.
template <class Span>
Span* next_for(int rank, const std::vector<Message>& messages, std::vector<Span>& left) {
  for (std::size_t index = 0; index < messages.size(); ++index) {
    if (messages[index].rank == rank && !left[index].empty()) {
      return &left[index];
    }
  }
  return nullptr;
}

}  // namespace

struct Wires::Shared {
  std::atomic<int> joined;
  Wire wires[kMostRanks][kMostRanks];  // by sender and receiver
};

bool Wires::create(char* path, std::size_t capacity) {
  const int file = memfd_create("NCCL stand-in", MFD_CLOEXEC);
  std::snprintf(path, capacity, "/proc/%d/fd/%d", getpid(), file);
  return file >= 0 && ftruncate(file, sizeof(Shared)) == 0;
}

Wires::Wires(const char* path, int rank, int ranks) : rank_(rank), ranks_(ranks) {
  const int file = open(path, O_RDWR | O_CLOEXEC);
  void* const memory = mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  if (memory != MAP_FAILED) {
    shared_ = static_cast<Shared*>(memory);
    ++shared_->joined;
  }
}

Wires::~Wires() {
  if (shared_ != nullptr) {
    munmap(shared_, sizeof(Shared));
  }
}

bool Wires::all_have_joined() const {
  return shared_->joined == ranks_;
}

bool Wires::exchange(const std::vector<Message>& outgoing, std::vector<Message>& incoming,
                     const std::atomic<bool>& stop) {
  std::vector<std::span<const std::byte>> to_send(outgoing.size());
  std::vector<std::span<std::byte>> to_receive(incoming.size());
  std::ranges::transform(outgoing, to_send.begin(), &Message::bytes);
  std::ranges::transform(incoming, to_receive.begin(), &Message::bytes);
  const auto is_empty = [](const auto& left) { return left.empty(); };
  while (!stop) {
    for (int other = 0; other < ranks_; ++other) {
      if (auto* const left = next_for(other, outgoing, to_send)) {
        push(shared_->wires[rank_][other], *left);
      }
      if (auto* const left = next_for(other, incoming, to_receive);
          left != nullptr && !pull(shared_->wires[other][rank_], *left)) {
        return false;
      }
    }
    if (std::ranges::all_of(to_send, is_empty) && std::ranges::all_of(to_receive, is_empty)) {
      return true;
    }
    usleep(100);
  }
  return false;
}

}  // namespace weft::stand_in
