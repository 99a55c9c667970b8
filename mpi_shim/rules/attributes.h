#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "mpi_shim/rules/callbacks.h"

namespace weft::mpi {

struct Keyval {
  Integer number = 0;
  Kind kind = Kind::kComm;
  CopyAttribute copy;
  DeleteAttribute destroy;
  void* state = nullptr;
};

// A key that the program has freed stays usable for as long as any attribute has it. Libraries rely on that.
class Keyvals {
 public:
  Integer add(Keyval keyval);
  std::shared_ptr<const Keyval> get(Kind kind, Integer number) const;
  void remove(Kind kind, Integer number);

 private:
  std::shared_ptr<const Keyval> find(Integer number) const;

  std::unordered_map<Integer, std::shared_ptr<const Keyval>> held_;
  std::unordered_map<Integer, std::weak_ptr<const Keyval>> freed_;
  Integer made_ = 0;
};

// What the program has cached on a communicator, a datatype or a window. `owner` is that object's handle.
//
// A callback may call MPI, also on these attributes. One that fails makes the call throw its code, and if it
// was to delete an attribute, that stays.
class Attributes {
 public:
  void set(AnyHandle owner, Integer keyval, AttributeValue value);
  void set(AnyHandle owner, Integer keyval, void* value) {
    set(owner, keyval, AttributeValue::from_c(value));
  }
  // Null unless it is set.
  const AttributeValue* value_of(AnyHandle owner, Integer keyval) const;
  // `attribute_val` is the address of a pointer.
  void get(AnyHandle owner, Integer keyval, void* attribute_val, Integer& flag) const;
  void erase(AnyHandle owner, Integer keyval);
  // For a duplicate. After a failure it has no attributes.
  void copy(AnyHandle owner, Attributes& duplicate, AnyHandle duplicate_owner) const;
  // Deletes all, the newest first.
  void clear(AnyHandle owner);

 private:
  struct Attribute {
    std::shared_ptr<const Keyval> key;
    AttributeValue value;
    bool deleting = false;  // its callback is running, and must not run again
  };
  using Entry = std::shared_ptr<Attribute>;

  Entry find(AnyHandle owner, Integer keyval) const;
  ErrorClass try_remove(AnyHandle owner, const Entry& entry);
  void remove(AnyHandle owner, const Entry& entry);

  std::vector<Entry> entries_;  // in the order in which they were set
};

// `owner` is a communicator, a datatype or a window.
Attributes& attributes_of(AnyHandle owner);

void comm_create_keyval(CopyAttribute copy, DeleteAttribute destroy, Integer& keyval, void* extra_state);
void type_create_keyval(CopyAttribute copy, DeleteAttribute destroy, Integer& keyval, void* extra_state);
void win_create_keyval(CopyAttribute copy, DeleteAttribute destroy, Integer& keyval, void* extra_state);
void comm_free_keyval(Integer& keyval);
void type_free_keyval(Integer& keyval);
void win_free_keyval(Integer& keyval);

}  // namespace weft::mpi
