#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "host/am/wire.h"

namespace weft::am {

constexpr unsigned bit_of(Kind kind) {
  return 1U << static_cast<unsigned>(kind);
}

// What sender and target must agree on.
struct Declaration {
  std::string library;
  std::string name;
  std::optional<std::uint32_t> index;  // if there is one, it finds the handler, and the name is only compared
  bool is_reply = false;
  unsigned kinds = bit_of(Kind::kShort);
  std::string arguments;  // such as "int32, double"
  std::size_t argument_bytes = 0;
};

// The program's side of a handler. `serial` names this run of it, and the offer of a rendezvous.
struct Callable {
  using Function = void(void* state, std::uint64_t serial, const std::byte* arguments,
                        const std::byte* payload, std::size_t payload_bytes);

  Function* run = nullptr;
  std::shared_ptr<void> state;
};

// This process's handlers, and the descriptions of those that it may send to.
class HandlerTable {
 public:
  struct Entry {
    HandlerKey key{};
    Entry* next = nullptr;  // in its bucket
    Callable callable;
    Declaration declaration;
  };

  // All that a sender needs.
  Result<HandlerKey> declare(const Declaration& declaration);
  Result<HandlerKey> add(const Declaration& declaration, Callable callable);
  // The caller chooses when the entry dies: it may be running.
  std::unique_ptr<Entry> remove(HandlerKey key);

  // Null unless a handler takes just what the header says.
  const Entry* find(const Header& header) const {
    const Entry* entry = find(header.handler());
    return entry != nullptr && (entry->declaration.kinds & bit_of(header.kind())) != 0 ? entry : nullptr;
  }
  // Why find() gave null, as said of the process called `self`.
  Status explain_miss(const Header& header, const std::string& self) const;
  // Such as "short request 'take' (int32)".
  std::string describe(const Header& header) const;

 private:
  std::size_t bucket_of(HandlerKey key) const { return static_cast<std::size_t>(key) & bucket_mask_; }
  Entry* find(HandlerKey key) const {
    Entry* entry = buckets_[bucket_of(key)];
    while (entry != nullptr && entry->key != key) {
      entry = entry->next;
    }
    return entry;
  }
  void link(Entry& entry);

  std::vector<Entry*> buckets_ = std::vector<Entry*>(1);
  std::size_t bucket_mask_ = 0;
  std::map<std::string, std::unique_ptr<Entry>> entries_;  // by where they are registered
  // Never forgotten, since a refusal may come after its sender has gone.
  std::unordered_map<HandlerKey, std::string> descriptions_;
};

}  // namespace weft::am
