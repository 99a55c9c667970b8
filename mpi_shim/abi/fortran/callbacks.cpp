#include "mpi_shim/abi/fortran/callbacks.h"

#include "mpi_shim/abi/fortran/guarded.h"
#include "mpi_shim/abi/marshal.h"
#include "mpi_shim/rules/generalized.h"
#include "mpi_shim/rules/io/files.h"
#include "mpi_shim/rules/operations.h"

namespace weft::mpi::abi::fortran {

extern "C" {

// Only its address matters.
void mpi_conversion_fn_null_() {}

// The compiler cannot see that it does nothing, which is its purpose.
void mpi_f_sync_reg_(void* /*buf*/) {}
}

namespace {

constexpr Integer kMostCount = std::numeric_limits<MPI_Fint>::max();

void reduce(ErasedFunction function, void* in, void* inout, Integer count, DatatypeHandle datatype) {
  auto length = static_cast<MPI_Fint>(count);
  MPI_Fint type = number_of(datatype);
  restore<void(void*, void*, MPI_Fint*, MPI_Fint*)>(function)(in, inout, &length, &type);
}

template <Kind kKind>
ErrorClass handle_error(ErasedFunction function, AnyHandle object, ErrorClass code) {
  MPI_Fint handle = number_of<kKind>({object.id});
  auto native_code = ErrorCodec::encode<MPI_Fint>(code);
  restore<void(MPI_Fint*, MPI_Fint*)>(function)(&handle, &native_code);
  return code;
}

template <Kind kKind>
int create_errhandler(const char* name, decltype(mpi::comm_create_errhandler)* rule, ErasedFunction function,
                      MPI_Fint* errhandler) {
  return guarded(name, predefined::kCommNull, [&] {
    ErrhandlerHandle made;
    rule({function, handle_error<kKind>}, made);
    *errhandler = number_of(made);
  });
}

ErrorClass query_request(ErasedFunction function, void* state, Receipt& receipt) {
  MPI_Status status{};
  MPI_Fint code = MPI_SUCCESS;
  store_status(status, receipt);
  restore<void(void*, MPI_Status*, MPI_Fint*)>(function)(state, &status, &code);
  receipt = status_in(&status, "status");
  return outcome_of(code);
}

ErrorClass free_request(ErasedFunction function, void* state) {
  MPI_Fint code = MPI_SUCCESS;
  restore<void(void*, MPI_Fint*)>(function)(state, &code);
  return outcome_of(code);
}

ErrorClass cancel_request(ErasedFunction function, void* state, bool complete) {
  MPI_Fint is_complete = complete ? 1 : 0;
  MPI_Fint code = MPI_SUCCESS;
  restore<void(void*, MPI_Fint*, MPI_Fint*)>(function)(state, &is_complete, &code);
  return outcome_of(code);
}

ErrorClass convert_data(ErasedFunction function, void* userbuf, DatatypeHandle datatype, Integer count,
                        void* filebuf, Integer position, void* state) {
  MPI_Fint type = number_of(datatype);
  auto length = static_cast<MPI_Fint>(count);
  auto extra_state = state_in_fortran<MPI_Aint>(state);
  MPI_Fint code = MPI_SUCCESS;
  restore<void(void*, MPI_Fint*, MPI_Fint*, void*, Integer*, MPI_Aint*, MPI_Fint*)>(function)(
      userbuf, &type, &length, filebuf, &position, &extra_state, &code);
  return outcome_of(code);
}

DatarepConversion conversion_of(ErasedFunction function) {
  return {{function == mpi_conversion_fn_null_ ? nullptr : function, convert_data}, kMostCount};
}

ErrorClass find_file_extent(ErasedFunction function, DatatypeHandle datatype, Integer& extent, void* state) {
  MPI_Fint type = number_of(datatype);
  auto extra_state = state_in_fortran<MPI_Aint>(state);
  MPI_Fint code = MPI_SUCCESS;
  restore<void(MPI_Fint*, Integer*, MPI_Aint*, MPI_Fint*)>(function)(&type, &extent, &extra_state, &code);
  return outcome_of(code);
}

}  // namespace

int op_create(const char* name, ErasedFunction function, const MPI_Fint* commute, MPI_Fint* op) {
  return guarded(name, predefined::kCommNull, [&] {
    OpHandle made;
    mpi::op_create({{function, reduce}, kMostCount}, *commute, made);
    *op = number_of(made);
  });
}

int comm_create_errhandler(const char* name, ErasedFunction function, MPI_Fint* errhandler) {
  return create_errhandler<Kind::kComm>(name, mpi::comm_create_errhandler, function, errhandler);
}

int win_create_errhandler(const char* name, ErasedFunction function, MPI_Fint* errhandler) {
  return create_errhandler<Kind::kWin>(name, mpi::win_create_errhandler, function, errhandler);
}

int file_create_errhandler(const char* name, ErasedFunction function, MPI_Fint* errhandler) {
  return create_errhandler<Kind::kFile>(name, mpi::file_create_errhandler, function, errhandler);
}

int session_create_errhandler(const char* name, ErasedFunction function, MPI_Fint* errhandler) {
  return create_errhandler<Kind::kSession>(name, mpi::session_create_errhandler, function, errhandler);
}

// The callbacks get the program's own variable, as in other libraries.
int grequest_start(const char* name, ErasedFunction query, ErasedFunction free, ErasedFunction cancel,
                   MPI_Aint* state, MPI_Fint* request) {
  return guarded(name, predefined::kCommNull, [&] {
    RequestHandle made;
    mpi::grequest_start({query, query_request}, {free, free_request}, {cancel, cancel_request}, state, made);
    *request = number_of(made);
  });
}

int register_datarep(const char* name, const char* datarep, ErasedFunction to_memory, ErasedFunction to_file,
                     ErasedFunction extent, const MPI_Aint* state, std::size_t datarep_length) {
  return guarded(name, predefined::kFileNull, [&] {
    const Text text(datarep, datarep_length, LeadingBlanks::kIgnored);
    io::register_datarep(text_in(text, MPI_MAX_DATAREP_STRING, "datarep"), conversion_of(to_memory),
                         conversion_of(to_file), {extent, find_file_extent}, state_to_c(*state));
  });
}

}  // namespace weft::mpi::abi::fortran
