#include "mpi_shim/rules/attributes.h"

#include "customs.h"
#include "mpi_shim/abi/fortran/callbacks.h"
#include "mpi_shim/abi/fortran/guarded.h"

namespace weft::mpi::abi::fortran {
namespace {

template <Kind kKind, class Value>
ErrorClass copy_attribute(ErasedFunction function, AnyHandle object, Integer keyval, void* state,
                          const AttributeValue& value, std::optional<AttributeValue>& copy) {
  MPI_Fint handle = number_of<kKind>({object.id});
  auto key = static_cast<MPI_Fint>(keyval);
  auto extra_state = state_in_fortran<Value>(state);
  auto original = static_cast<Value>(value.bits);
  Value copied = 0;
  MPI_Fint flag = 0;
  MPI_Fint code = MPI_SUCCESS;
  restore<void(MPI_Fint*, MPI_Fint*, Value*, Value*, Value*, MPI_Fint*, MPI_Fint*)>(function)(
      &handle, &key, &extra_state, &original, &copied, &flag, &code);
  if (flag != 0) {
    copy = copied == original ? value : AttributeValue{copied, true};
  }
  return outcome_of(code);
}

template <Kind kKind, class Value>
ErrorClass delete_attribute(ErasedFunction function, AnyHandle object, Integer keyval,
                            const AttributeValue& value, void* state) {
  MPI_Fint handle = number_of<kKind>({object.id});
  auto key = static_cast<MPI_Fint>(keyval);
  auto deleted = static_cast<Value>(value.bits);
  auto extra_state = state_in_fortran<Value>(state);
  MPI_Fint code = MPI_SUCCESS;
  restore<void(MPI_Fint*, MPI_Fint*, Value*, Value*, MPI_Fint*)>(function)(&handle, &key, &deleted,
                                                                           &extra_state, &code);
  return outcome_of(code);
}

template <Kind kKind, class Value>
int create_keyval(const char* name, decltype(mpi::comm_create_keyval)* rule, ErasedFunction copy,
                  ErasedFunction destroy, MPI_Fint* keyval, Value state) {
  return guarded(name, predefined::kCommNull, [&] {
    Integer made = 0;
    rule({copy, copy_attribute<kKind, Value>}, {destroy, delete_attribute<kKind, Value>}, made,
         state_to_c(state));
    *keyval = static_cast<MPI_Fint>(made);
  });
}

int set_attribute(const char* name, AnyHandle object, MPI_Fint keyval, MPI_Aint value) {
  return guarded(name, object, [&] {
    attributes_of(object).set(object, KeyvalCodec::decode(keyval), {value, true});
  });
}

int get_own_attribute(const char* name, AnyHandle object, MPI_Fint keyval, MPI_Aint* value, MPI_Fint* flag) {
  return guarded(name, object, [&] {
    const AttributeValue* found = attributes_of(object).value_of(object, KeyvalCodec::decode(keyval));
    *flag = found != nullptr ? 1 : 0;
    *value = found != nullptr ? found->bits : *value;
  });
}

// C's number for a predefined key.
std::optional<int> predefined_key(MPI_Fint keyval) {
  for (const std::int64_t number : {std::int64_t{keyval}, std::int64_t{keyval} - kFortranKeyvalShift}) {
    if (const Integer decoded = KeyvalCodec::decode(number);
        decoded != number && decoded != symbol::kKeyvalInvalid) {
      return static_cast<int>(number);
    }
  }
  return std::nullopt;
}

template <class Value>
void duplicate(const Value* original, Value* copy, MPI_Fint* flag, MPI_Fint* ierror) {
  *copy = *original;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

}  // namespace

int comm_create_keyval(const char* name, ErasedFunction copy, ErasedFunction destroy, MPI_Fint* keyval,
                       const MPI_Fint* state) {
  return create_keyval<Kind::kComm>(name, mpi::comm_create_keyval, copy, destroy, keyval, *state);
}

int comm_create_keyval(const char* name, ErasedFunction copy, ErasedFunction destroy, MPI_Fint* keyval,
                       const MPI_Aint* state) {
  return create_keyval<Kind::kComm>(name, mpi::comm_create_keyval, copy, destroy, keyval, *state);
}

int type_create_keyval(const char* name, ErasedFunction copy, ErasedFunction destroy, MPI_Fint* keyval,
                       const MPI_Aint* state) {
  return create_keyval<Kind::kDatatype>(name, mpi::type_create_keyval, copy, destroy, keyval, *state);
}

int win_create_keyval(const char* name, ErasedFunction copy, ErasedFunction destroy, MPI_Fint* keyval,
                      const MPI_Aint* state) {
  return create_keyval<Kind::kWin>(name, mpi::win_create_keyval, copy, destroy, keyval, *state);
}

int comm_set_attr(const char* name, const MPI_Fint* comm, const MPI_Fint* keyval, const MPI_Fint* value) {
  return set_attribute(name, from_int<Kind::kComm>(*comm), *keyval, *value);
}

int comm_set_attr(const char* name, const MPI_Fint* comm, const MPI_Fint* keyval, const MPI_Aint* value) {
  return set_attribute(name, from_int<Kind::kComm>(*comm), *keyval, *value);
}

int type_set_attr(const char* name, const MPI_Fint* datatype, const MPI_Fint* keyval, const MPI_Aint* value) {
  return set_attribute(name, from_int<Kind::kDatatype>(*datatype), *keyval, *value);
}

int win_set_attr(const char* name, const MPI_Fint* win, const MPI_Fint* keyval, const MPI_Aint* value) {
  return set_attribute(name, from_int<Kind::kWin>(*win), *keyval, *value);
}

int comm_get_attr(const char* name, const MPI_Fint* comm, const MPI_Fint* keyval, MPI_Fint* value,
                  MPI_Fint* flag) {
  MPI_Aint wide = 0;
  const int code = comm_get_attr(name, comm, keyval, &wide, flag);
  if (code == MPI_SUCCESS && *flag != 0) {
    *value = static_cast<MPI_Fint>(wide);
  }
  return code;
}

int comm_get_attr(const char* name, const MPI_Fint* comm, const MPI_Fint* keyval, MPI_Aint* value,
                  MPI_Fint* flag) {
  const std::optional<int> key = predefined_key(*keyval);
  if (!key) {
    return get_own_attribute(name, from_int<Kind::kComm>(*comm), *keyval, value, flag);
  }
  const int* found = nullptr;
  const int code = PMPI_Comm_get_attr(to_c<Kind::kComm, MPI_Comm>(*comm), *key, &found, flag);
  *value = found != nullptr ? *found : *value;
  return code;
}

int type_get_attr(const char* name, const MPI_Fint* datatype, const MPI_Fint* keyval, MPI_Aint* value,
                  MPI_Fint* flag) {
  return get_own_attribute(name, from_int<Kind::kDatatype>(*datatype), *keyval, value, flag);
}

int win_get_attr(const char* name, const MPI_Fint* win, const MPI_Fint* keyval, MPI_Aint* value,
                 MPI_Fint* flag) {
  const std::optional<int> key = predefined_key(*keyval);
  if (!key) {
    return get_own_attribute(name, from_int<Kind::kWin>(*win), *keyval, value, flag);
  }
  const void* found = nullptr;
  const int code = PMPI_Win_get_attr(to_c<Kind::kWin, MPI_Win>(*win), *key, &found, flag);
  if (key == MPI_WIN_BASE) {
    *value = reinterpret_cast<MPI_Aint>(found);
  } else if (found != nullptr) {
    *value = key == MPI_WIN_SIZE ? *static_cast<const MPI_Aint*>(found) : *static_cast<const int*>(found);
  }
  return code;
}

// The predefined callbacks.
extern "C" {

void mpi_dup_fn_(void*, void*, void*, const MPI_Fint* original, MPI_Fint* copy, MPI_Fint* flag,
                 MPI_Fint* ierror) {
  duplicate(original, copy, flag, ierror);
}

void mpi_comm_dup_fn_(void*, void*, void*, const MPI_Aint* original, MPI_Aint* copy, MPI_Fint* flag,
                      MPI_Fint* ierror) {
  duplicate(original, copy, flag, ierror);
}

void mpi_null_copy_fn_(void*, void*, void*, void*, void*, MPI_Fint* flag, MPI_Fint* ierror) {
  *flag = 0;
  *ierror = MPI_SUCCESS;
}

void mpi_null_delete_fn_(void*, void*, void*, void*, MPI_Fint* ierror) {
  *ierror = MPI_SUCCESS;
}

[[gnu::alias("mpi_comm_dup_fn_")]] decltype(mpi_comm_dup_fn_) mpi_type_dup_fn_, mpi_win_dup_fn_;
[[gnu::alias("mpi_null_copy_fn_")]] decltype(mpi_null_copy_fn_) mpi_comm_null_copy_fn_,
    mpi_type_null_copy_fn_, mpi_win_null_copy_fn_;
[[gnu::alias("mpi_null_delete_fn_")]] decltype(mpi_null_delete_fn_) mpi_comm_null_delete_fn_,
    mpi_type_null_delete_fn_, mpi_win_null_delete_fn_;
}

}  // namespace weft::mpi::abi::fortran
