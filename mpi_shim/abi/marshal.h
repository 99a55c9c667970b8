#pragma once

// Adapters that turn an entry point's C arguments into a rule's. Outputs are temporaries that write back when
// they are destroyed, so what a rule set before it failed still reaches the caller.

#include "generated_codecs.h"
#include "mpi_shim/rules/arguments.h"
#include "mpi_shim/rules/buffered.h"
#include "mpi_shim/rules/request_arrays.h"
#include "status.h"

namespace weft::mpi::abi {

template <class Pointer>
Pointer address_in(Pointer address) {
  return address == MPI_IN_PLACE ? in_place() : address;
}

// Writes back only a value that the rule has changed.
template <class Codec, class Native>
class Output {
 public:
  using Value = typename Codec::Value;

  Output(Native* target, Value initial) : target_(target), initial_(initial), value_(initial) {}
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  ~Output() {
    if (value_ != initial_) {
      *target_ = Codec::template encode<Native>(value_);
    }
  }

  operator Value&() { return value_; }

 private:
  Native* target_;
  Value initial_;
  Value value_;
};

template <class Codec, class Native>
Output<Codec, Native> out(Native* target, const char* name) {
  return {non_null(target, name), Codec::kUnset};
}

// For an output that the program may decline with a null pointer.
template <class Codec, class Native>
Output<Codec, Native> maybe(Native* target, const char* /*name*/, Native&& spare = {}) {
  return {target != nullptr ? target : &spare, Codec::kUnset};
}

template <class Codec, class Native>
Output<Codec, Native> inout(Native* target, const char* name) {
  return {target, Codec::decode(*non_null(target, name))};
}

inline void check_array(const void* data, Integer size, const char* name, const char* size_name) {
  check_count(size, size_name);
  if (size > 0) {
    non_null(data, name);
  }
}

// Without a size, it is for the rule to know that and to check the address.
template <class Codec, class Native>
inline ArrayIn<typename Codec::Value> array(const Native* data, Integer size = 0) {
  const auto load = [](const void* all, Integer index) {
    return Codec::decode(static_cast<const Native*>(all)[index]);
  };
  return {data, size, load};
}

template <class Codec, class Native>
inline ArrayIn<typename Codec::Value> array(const Native* data, Integer size, const char* name,
                                            const char* size_name) {
  check_array(data, size, name, size_name);
  return array<Codec>(data, size);
}

template <class Codec, class Native>
inline Array<typename Codec::Value> array(Native* data, Integer size, const char* name,
                                          const char* size_name) {
  const auto store = [](void* all, Integer index, const typename Codec::Value& value) {
    static_cast<Native*>(all)[index] = Codec::template encode<Native>(value);
  };
  return {array<Codec>(static_cast<const Native*>(data), size, name, size_name), {data, store}};
}

[[gnu::always_inline]] inline void store_status(MPI_Status& status, const Receipt& receipt) {
  status.MPI_SOURCE = RankCodec::encode<int>(receipt.source);
  status.MPI_TAG = TagCodec::encode<int>(receipt.tag);
  set_hidden_fields(status, receipt.size_bytes, receipt.cancelled);
  if (receipt.error) {
    status.MPI_ERROR = ErrorCodec::encode<int>(*receipt.error);
  }
}

// `Native` is MPI_Status, perhaps const.
template <class Native>
Native& fields_of(Native* status, const char* name) {
  if (status == MPI_STATUS_IGNORE || status == nullptr) {
    reject(ErrorClass::kArg, name, " is MPI_STATUS_IGNORE or a null pointer");
  }
  return *status;
}

inline Receipt status_in(const MPI_Status* status, const char* name) {
  const MPI_Status& fields = fields_of(status, name);
  return {RankCodec::decode(fields.MPI_SOURCE), TagCodec::decode(fields.MPI_TAG), size_bytes_of(fields),
          is_cancelled(fields)};
}

class StatusOut {
 public:
  StatusOut(MPI_Status* target, const char* name)
      : target_(target == MPI_STATUS_IGNORE ? nullptr : non_null(target, name)) {}
  StatusOut(const StatusOut&) = delete;
  StatusOut& operator=(const StatusOut&) = delete;
  [[gnu::always_inline]] ~StatusOut() {
    if (target_ != nullptr && receipt_.source != RankCodec::kUnset) {
      store_status(*target_, receipt_);
    }
  }

  operator Receipt&() { return receipt_; }

 private:
  MPI_Status* target_;
  Receipt receipt_{.source = RankCodec::kUnset};
};

class StatusInOut : public StatusOut {
 public:
  StatusInOut(MPI_Status* target, const char* name) : StatusOut(target, name) {
    static_cast<Receipt&>(*this) = status_in(target, name);
  }
};

inline Statuses statuses(MPI_Status* data, Integer size, const char* name, const char* size_name) {
  if (data == MPI_STATUSES_IGNORE) {
    return {};
  }
  check_array(data, size, name, size_name);
  const auto store = [](void* all, Integer index, const Receipt& receipt) {
    store_status(static_cast<MPI_Status*>(all)[index], receipt);
  };
  const auto store_error = [](void* all, Integer index, ErrorClass error) {
    static_cast<MPI_Status*>(all)[index].MPI_ERROR = ErrorCodec::encode<int>(error);
  };
  return {data, store, store_error};
}

// The calls that take a const array do not write to it.
inline Requests requests(const MPI_Request* data, Integer size, const char* name, const char* size_name) {
  check_array(data, size, name, size_name);
  return {const_cast<MPI_Request*>(data), size, std::is_pointer_v<MPI_Request>, bits_of(MPI_REQUEST_NULL)};
}

inline Attachment attachment_in(void* address) {
#ifdef MPI_BUFFER_AUTOMATIC
  return {address, address == MPI_BUFFER_AUTOMATIC};
#else
  return {address};
#endif
}

template <class Int>
Weights<Int> weights_in(Int* data) {
  return {data == MPI_WEIGHTS_EMPTY ? nullptr : data, data != MPI_UNWEIGHTED};
}

inline TextIn text_in(const char* text, std::size_t limit, const char* name) {
  return {non_null(text, name), limit};
}

inline TextOut text_out(char* data, std::size_t capacity, const char* name) {
  return {non_null(data, name), capacity};
}

}  // namespace weft::mpi::abi
