#include "mpi_shim/rules/attributes.h"

#include <algorithm>

#include "mpi_shim/rules/entry_guards.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi {
namespace {

// Keys are numbered like dynamic handles, which no ABI's predefined key resembles.
constexpr Integer kKeyvalCount = Integer{1} << (kIndexBits + kGenerationBits);
constexpr Integer kFirstKeyval = kDynamicMark * kKeyvalCount;

template <class Function, class... Arguments>
ErrorClass call_unlocked(const Function& function, Arguments&&... arguments) {
  const CallbackScope scope;
  return function(std::forward<Arguments>(arguments)...);
}

[[noreturn]] void reject_outcome(ErrorClass outcome, const char* callback, const Keyval& key) {
  reject(outcome, "the ", callback, " callback of keyval ", key.number, " failed");
}

void free_keyval(Kind kind, Integer& keyval) {
  process().keyvals.remove(kind, keyval);
  keyval = symbol::kKeyvalInvalid;
}

}  // namespace

Integer Keyvals::add(Keyval keyval) {
  do {
    keyval.number = kFirstKeyval + made_++ % kKeyvalCount;
  } while (find(keyval.number) != nullptr);
  held_[keyval.number] = std::make_shared<const Keyval>(keyval);
  return keyval.number;
}

std::shared_ptr<const Keyval> Keyvals::find(Integer number) const {
  if (const auto found = held_.find(number); found != held_.end()) {
    return found->second;
  }
  const auto found = freed_.find(number);
  return found == freed_.end() ? nullptr : found->second.lock();
}

std::shared_ptr<const Keyval> Keyvals::get(Kind kind, Integer number) const {
  std::shared_ptr<const Keyval> found = find(number);
  if (found == nullptr) {
    reject_value(ErrorClass::kKeyval, "keyval", number,
                 number < std::numeric_limits<int>::min() ? "which this call cannot take"
                                                          : "which was freed or is not an attribute key");
  }
  if (found->kind != kind) {
    reject_value(ErrorClass::kKeyval, "keyval", number, "which was made for ", noun_of(found->kind),
                 ", not for ", noun_of(kind));
  }
  return found;
}

void Keyvals::remove(Kind kind, Integer number) {
  freed_[number] = get(kind, number);
  held_.erase(number);
  std::erase_if(freed_, [](const auto& entry) { return entry.second.expired(); });
}

Attributes::Entry Attributes::find(AnyHandle owner, Integer keyval) const {
  const std::shared_ptr<const Keyval> key = process().keyvals.get(owner.kind, keyval);
  const auto found =
      std::find_if(entries_.begin(), entries_.end(), [&](const Entry& entry) { return entry->key == key; });
  return found == entries_.end() ? nullptr : *found;
}

// `entry` is the caller's own copy, since the callback may change the list.
ErrorClass Attributes::try_remove(AnyHandle owner, const Entry& entry) {
  const Keyval& key = *entry->key;
  entry->deleting = true;
  const ErrorClass outcome = call_unlocked(key.destroy, owner, key.number, entry->value, key.state);
  entry->deleting = false;
  if (outcome == ErrorClass::kSuccess) {
    std::erase(entries_, entry);
  }
  return outcome;
}

void Attributes::remove(AnyHandle owner, const Entry& entry) {
  if (const ErrorClass outcome = try_remove(owner, entry); outcome != ErrorClass::kSuccess) {
    reject_outcome(outcome, "delete", *entry->key);
  }
}

void Attributes::set(AnyHandle owner, Integer keyval, AttributeValue value) {
  const Entry old = find(owner, keyval);
  const std::shared_ptr<const Keyval> key = process().keyvals.get(owner.kind, keyval);
  if (old && !old->deleting) {
    remove(owner, old);
  }
  // Whatever the callback or another thread has set meanwhile is overwritten.
  std::erase_if(entries_, [&](const Entry& entry) { return entry->key == key; });
  entries_.push_back(std::make_shared<Attribute>(Attribute{key, value}));
}

const AttributeValue* Attributes::value_of(AnyHandle owner, Integer keyval) const {
  const Entry entry = find(owner, keyval);
  return entry ? &entry->value : nullptr;
}

void Attributes::get(AnyHandle owner, Integer keyval, void* attribute_val, Integer& flag) const {
  non_null(attribute_val, "attribute_val");
  const AttributeValue* value = value_of(owner, keyval);
  flag = value != nullptr ? 1 : 0;
  if (value != nullptr) {
    *static_cast<void**>(attribute_val) = value->for_c();
  }
}

void Attributes::erase(AnyHandle owner, Integer keyval) {
  if (const Entry entry = find(owner, keyval); entry && !entry->deleting) {
    remove(owner, entry);
  }
}

void Attributes::copy(AnyHandle owner, Attributes& duplicate, AnyHandle duplicate_owner) const {
  for (const Entry& entry : std::vector(entries_)) {
    if (std::find(entries_.begin(), entries_.end(), entry) == entries_.end()) {
      continue;  // an earlier callback has deleted it
    }
    const Keyval& key = *entry->key;
    std::optional<AttributeValue> copied;
    const ErrorClass outcome = call_unlocked(key.copy, owner, key.number, key.state, entry->value, copied);
    if (outcome != ErrorClass::kSuccess) {
      while (!duplicate.entries_.empty()) {
        const Entry newest = duplicate.entries_.back();
        duplicate.try_remove(duplicate_owner, newest);
        std::erase(duplicate.entries_, newest);
      }
      reject_outcome(outcome, "copy", key);
    }
    if (copied) {
      duplicate.entries_.push_back(std::make_shared<Attribute>(Attribute{entry->key, *copied}));
    }
  }
}

void Attributes::clear(AnyHandle owner) {
  while (!entries_.empty()) {
    const Entry newest = entries_.back();
    if (newest->deleting) {
      entries_.pop_back();
    } else {
      remove(owner, newest);
    }
  }
}

Attributes& attributes_of(AnyHandle owner) {
  if (owner.kind == Kind::kDatatype) {
    return process().datatypes.get({owner.id}, "datatype").attributes;
  }
  return owner.kind == Kind::kWin ? window({owner.id}).attributes : communicator({owner.id}).attributes;
}

void comm_create_keyval(CopyAttribute copy, DeleteAttribute destroy, Integer& keyval, void* extra_state) {
  keyval =
      process().keyvals.add({.kind = Kind::kComm, .copy = copy, .destroy = destroy, .state = extra_state});
}

void type_create_keyval(CopyAttribute copy, DeleteAttribute destroy, Integer& keyval, void* extra_state) {
  keyval = process().keyvals.add(
      {.kind = Kind::kDatatype, .copy = copy, .destroy = destroy, .state = extra_state});
}

void win_create_keyval(CopyAttribute copy, DeleteAttribute destroy, Integer& keyval, void* extra_state) {
  keyval =
      process().keyvals.add({.kind = Kind::kWin, .copy = copy, .destroy = destroy, .state = extra_state});
}

void comm_free_keyval(Integer& keyval) {
  free_keyval(Kind::kComm, keyval);
}

void type_free_keyval(Integer& keyval) {
  free_keyval(Kind::kDatatype, keyval);
}

void win_free_keyval(Integer& keyval) {
  free_keyval(Kind::kWin, keyval);
}

}  // namespace weft::mpi
