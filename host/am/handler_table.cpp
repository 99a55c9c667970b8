#include "host/am/handler_table.h"

#include "host/base/hash.h"

namespace weft::am {
namespace {

constexpr std::uint64_t kAddressMask = 0xffff'ffff;
// Two descriptions and some words must fit one refusal.
constexpr std::size_t kMaxNameBytes = 256;

std::string address_of(const Declaration& declaration) {
  return concat(quote(declaration.library), ' ',
                declaration.index ? concat(*declaration.index) : quote(declaration.name));
}

bool have_same_address(HandlerKey first, HandlerKey second) {
  return ((static_cast<std::uint64_t>(first) ^ static_cast<std::uint64_t>(second)) & kAddressMask) == 0;
}

std::string describe_kinds(unsigned kinds) {
  constexpr std::array kNames{"short", "medium", "long", "rendezvous"};
  std::string text;
  for (std::size_t index = 0; index < kNames.size(); ++index) {
    if ((kinds & bit_of(static_cast<Kind>(index))) != 0) {
      text += concat(text.empty() ? "" : " or ", kNames[index]);
    }
  }
  return text;
}

// The kinds are left out, since a sender uses only one of them.
std::string describe_rest(const Declaration& declaration) {
  return concat(declaration.is_reply ? "reply " : "request ", quote(declaration.name), " (",
                declaration.arguments, ")", declaration.index ? concat(" at index ", *declaration.index) : "",
                declaration.library.empty() ? "" : concat(" of library ", quote(declaration.library)));
}

std::string describe_whole(const Declaration& declaration) {
  return concat(describe_kinds(declaration.kinds), ' ', describe_rest(declaration));
}

}  // namespace

Result<HandlerKey> HandlerTable::declare(const Declaration& declaration) {
  if (declaration.name.empty()) {
    return error(Code::kInvalidArgument, "a handler needs a name");
  }
  if (const std::size_t longest = std::max(declaration.name.size(), declaration.library.size());
      longest > kMaxNameBytes) {
    return error(Code::kInvalidArgument, "a name of ", longest, " bytes is over the limit of ",
                 kMaxNameBytes);
  }
  if (declaration.argument_bytes > kMaxArgumentBytes) {
    return error(Code::kInvalidArgument, "handler ", quote(declaration.name), " has arguments of ",
                 declaration.argument_bytes, " bytes, over the limit of ", kMaxArgumentBytes);
  }
  std::string description = describe_rest(declaration);
  const std::uint64_t whole = hash_combine(hash_text(description), declaration.argument_bytes);
  const HandlerKey key{(hash_text(address_of(declaration)) & kAddressMask) | (whole & ~kAddressMask)};
  descriptions_.try_emplace(key, std::move(description));
  return key;
}

Result<HandlerKey> HandlerTable::add(const Declaration& declaration, Callable callable) {
  Result<HandlerKey> key = declare(declaration);
  WEFT_TRY(key.status());
  std::unique_ptr<Entry>& entry = entries_[address_of(declaration)];
  if (entry != nullptr) {
    return error(Code::kMisuse, "cannot register the ", describe_whole(declaration), ": its ",
                 declaration.index ? "index" : "name", " is taken by the ",
                 describe_whole(entry->declaration));
  }
  entry = std::make_unique<Entry>(Entry{*key, nullptr, std::move(callable), declaration});

  if (2 * entries_.size() <= buckets_.size()) {
    link(*entry);
    return key;
  }
  buckets_.assign(4 * buckets_.size(), nullptr);
  bucket_mask_ = buckets_.size() - 1;
  for (const auto& [address, other] : entries_) {
    link(*other);
  }
  return key;
}

void HandlerTable::link(Entry& entry) {
  entry.next = std::exchange(buckets_[bucket_of(entry.key)], &entry);
}

std::unique_ptr<HandlerTable::Entry> HandlerTable::remove(HandlerKey key) {
  Entry** link = &buckets_[bucket_of(key)];
  while ((*link)->key != key) {
    link = &(*link)->next;
  }
  const Entry* entry = std::exchange(*link, (*link)->next);
  return std::move(entries_.extract(address_of(entry->declaration)).mapped());
}

Status HandlerTable::explain_miss(const Header& header, const std::string& self) const {
  for (const Entry* entry = buckets_[bucket_of(header.handler())]; entry != nullptr; entry = entry->next) {
    if (have_same_address(entry->key, header.handler())) {
      return error(Code::kMismatch, self, " declares it as a ", describe_whole(entry->declaration));
    }
  }
  return error(Code::kMismatch, self, " has no such handler");
}

std::string HandlerTable::describe(const Header& header) const {
  const auto found = descriptions_.find(header.handler());
  const std::string unknown = header.is_reply() ? "reply" : "request";
  return concat(describe_kinds(bit_of(header.kind())), ' ',
                found == descriptions_.end() ? unknown : found->second);
}

}  // namespace weft::am
