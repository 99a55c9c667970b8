#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/base/status.h"
#include "ml/group/call.h"

namespace weft::ml {

// How the ranks of a new communicator find each other.
class Rendezvous {
 public:
  virtual ~Rendezvous() = default;

  // Collective. Gives each rank's text, which may hold any bytes.
  virtual Result<std::vector<std::string>> all_gather(const std::string& mine) = 0;
};

// A key-value store that all ranks reach, such as PyTorch's. No call waits for another rank.
class Store {
 public:
  virtual ~Store() = default;

  virtual Status set(const std::string& key, const std::string& value) = 0;
  virtual Result<std::optional<std::string>> find(const std::string& key) = 0;
};

// The store may still hold what earlier groups have left, even one that ended halfway. It outlives the
// result. `names` has the number by which the program knows each rank.
std::unique_ptr<Rendezvous> meet_in(Store& store, int rank, std::vector<int> names, Timeout timeout);

std::string encode_texts(std::span<const std::string> texts);
Result<std::vector<std::string>> decode_texts(std::string_view bytes, std::size_t count);

}  // namespace weft::ml
