#include "mpi_shim/abi/callbacks.h"

#include "mpi_shim/abi/adapters.h"
#include "mpi_shim/abi/marshal.h"

namespace weft::mpi::abi::callbacks {
namespace {

template <Kind kKind, class Native>
Native native_of(AnyHandle object) {
  return HandleCodec<kKind>::template encode<Native>({object.id});
}

template <class Function, class Count>
void reduce(ErasedFunction function, void* in, void* inout, Integer count, DatatypeHandle datatype) {
  auto length = static_cast<Count>(count);
  auto type = DatatypeCodec::encode<MPI_Datatype>(datatype);
  restore<Function>(function)(in, inout, &length, &type);
}

ErrorClass query_request(ErasedFunction function, void* state, Receipt& receipt) {
  MPI_Status status{};
  store_status(status, receipt);
  const int code = restore<MPI_Grequest_query_function>(function)(state, &status);
  receipt = status_in(&status, "status");
  return outcome_of(code);
}

ErrorClass free_request(ErasedFunction function, void* state) {
  return outcome_of(restore<MPI_Grequest_free_function>(function)(state));
}

ErrorClass cancel_request(ErasedFunction function, void* state, bool complete) {
  return outcome_of(restore<MPI_Grequest_cancel_function>(function)(state, complete ? 1 : 0));
}

// In some ABIs the predefined attribute callbacks are not functions, but null and a small number.
template <Kind kKind, class Native>
ErrorClass copy_attribute(ErasedFunction function, AnyHandle object, Integer keyval, void* state,
                          const AttributeValue& value, std::optional<AttributeValue>& copy) {
  if (function == nullptr) {
    return ErrorClass::kSuccess;
  }
  if (function == erase(MPI_COMM_DUP_FN)) {
    copy = value;
    return ErrorClass::kSuccess;
  }
  void* copied = nullptr;
  int flag = 0;
  const int code = restore<int(Native, int, void*, void*, void*, int*)>(function)(
      native_of<kKind, Native>(object), static_cast<int>(keyval), state, value.for_c(), &copied, &flag);
  if (flag != 0) {
    copy = copied == value.for_c() ? value : AttributeValue::from_c(copied);
  }
  return outcome_of(code);
}

template <Kind kKind, class Native>
ErrorClass delete_attribute(ErasedFunction function, AnyHandle object, Integer keyval,
                            const AttributeValue& value, void* state) {
  if (function == nullptr) {
    return ErrorClass::kSuccess;
  }
  return outcome_of(restore<int(Native, int, void*, void*)>(function)(
      native_of<kKind, Native>(object), static_cast<int>(keyval), value.for_c(), state));
}

template <Kind kKind, class Native>
ErrorClass handle_error(ErasedFunction function, AnyHandle object, ErrorClass code) {
  auto handle = native_of<kKind, Native>(object);
  int native_code = ErrorCodec::encode<int>(code);
  // Handlers written for Open MPI read a message, and then a null pointer, from the optional arguments.
  restore<void(Native*, int*, ...)>(function)(&handle, &native_code, "", nullptr);
  return ErrorCodec::find(native_code).value_or(code);
}

template <class Function, class Count>
ErrorClass convert_data(ErasedFunction function, void* userbuf, DatatypeHandle datatype, Integer count,
                        void* filebuf, Integer position, void* state) {
  return outcome_of(restore<Function>(function)(userbuf, DatatypeCodec::encode<MPI_Datatype>(datatype),
                                                static_cast<Count>(count), filebuf, position, state));
}

ErrorClass find_file_extent(ErasedFunction function, DatatypeHandle datatype, Integer& extent, void* state) {
  MPI_Aint found = 0;
  const int code = restore<MPI_Datarep_extent_function>(function)(
      DatatypeCodec::encode<MPI_Datatype>(datatype), &found, state);
  extent = found;
  return outcome_of(code);
}

}  // namespace

UserFunction user_function(MPI_User_function* function, const char* name) {
  return {{erase(non_null(function, name)), reduce<MPI_User_function, int>}, std::numeric_limits<int>::max()};
}

UserFunction user_function(MPI_User_function_c* function, const char* name) {
  return {{erase(non_null(function, name)), reduce<MPI_User_function_c, MPI_Count>},
          std::numeric_limits<MPI_Count>::max()};
}

GrequestQuery grequest_query_function(MPI_Grequest_query_function* function, const char* name) {
  return {erase(non_null(function, name)), query_request};
}

GrequestFree grequest_free_function(MPI_Grequest_free_function* function, const char* name) {
  return {erase(non_null(function, name)), free_request};
}

GrequestCancel grequest_cancel_function(MPI_Grequest_cancel_function* function, const char* name) {
  return {erase(non_null(function, name)), cancel_request};
}

CopyAttribute comm_copy_attr_function(MPI_Comm_copy_attr_function* function, const char* /*name*/) {
  return {erase(function), copy_attribute<Kind::kComm, MPI_Comm>};
}

CopyAttribute type_copy_attr_function(MPI_Type_copy_attr_function* function, const char* /*name*/) {
  return {erase(function), copy_attribute<Kind::kDatatype, MPI_Datatype>};
}

CopyAttribute win_copy_attr_function(MPI_Win_copy_attr_function* function, const char* /*name*/) {
  return {erase(function), copy_attribute<Kind::kWin, MPI_Win>};
}

DeleteAttribute comm_delete_attr_function(MPI_Comm_delete_attr_function* function, const char* /*name*/) {
  return {erase(function), delete_attribute<Kind::kComm, MPI_Comm>};
}

DeleteAttribute type_delete_attr_function(MPI_Type_delete_attr_function* function, const char* /*name*/) {
  return {erase(function), delete_attribute<Kind::kDatatype, MPI_Datatype>};
}

DeleteAttribute win_delete_attr_function(MPI_Win_delete_attr_function* function, const char* /*name*/) {
  return {erase(function), delete_attribute<Kind::kWin, MPI_Win>};
}

HandleError comm_errhandler_function(MPI_Comm_errhandler_function* function, const char* name) {
  return {erase(non_null(function, name)), handle_error<Kind::kComm, MPI_Comm>};
}

HandleError win_errhandler_function(MPI_Win_errhandler_function* function, const char* name) {
  return {erase(non_null(function, name)), handle_error<Kind::kWin, MPI_Win>};
}

HandleError file_errhandler_function(MPI_File_errhandler_function* function, const char* name) {
  return {erase(non_null(function, name)), handle_error<Kind::kFile, MPI_File>};
}

HandleError session_errhandler_function(MPI_Session_errhandler_function* function, const char* name) {
  return {erase(non_null(function, name)), handle_error<Kind::kSession, MPI_Session>};
}

DatarepConversion datarep_conversion_function(MPI_Datarep_conversion_function* function,
                                              const char* /*name*/) {
  return {{erase(function), convert_data<MPI_Datarep_conversion_function, int>},
          std::numeric_limits<int>::max()};
}

DatarepConversion datarep_conversion_function(MPI_Datarep_conversion_function_c* function,
                                              const char* /*name*/) {
  return {{erase(function), convert_data<MPI_Datarep_conversion_function_c, MPI_Count>},
          std::numeric_limits<MPI_Count>::max()};
}

DatarepExtent datarep_extent_function(MPI_Datarep_extent_function* function, const char* name) {
  return {erase(non_null(function, name)), find_file_extent};
}

}  // namespace weft::mpi::abi::callbacks
