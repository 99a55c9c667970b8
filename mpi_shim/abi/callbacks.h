#pragma once

// Turns the program's functions into the rules' callbacks. Each is named for its kind of parameter, since an
// ABI whose handles are all ints gives several kinds one C type.

#include <mpi.h>

#include "mpi_shim/rules/callbacks.h"

namespace weft::mpi::abi::callbacks {

UserFunction user_function(MPI_User_function* function, const char* name);
UserFunction user_function(MPI_User_function_c* function, const char* name);

GrequestQuery grequest_query_function(MPI_Grequest_query_function* function, const char* name);
GrequestFree grequest_free_function(MPI_Grequest_free_function* function, const char* name);
GrequestCancel grequest_cancel_function(MPI_Grequest_cancel_function* function, const char* name);

CopyAttribute comm_copy_attr_function(MPI_Comm_copy_attr_function* function, const char* name);
CopyAttribute type_copy_attr_function(MPI_Type_copy_attr_function* function, const char* name);
CopyAttribute win_copy_attr_function(MPI_Win_copy_attr_function* function, const char* name);
DeleteAttribute comm_delete_attr_function(MPI_Comm_delete_attr_function* function, const char* name);
DeleteAttribute type_delete_attr_function(MPI_Type_delete_attr_function* function, const char* name);
DeleteAttribute win_delete_attr_function(MPI_Win_delete_attr_function* function, const char* name);
inline constexpr auto copy_function = comm_copy_attr_function;
inline constexpr auto delete_function = comm_delete_attr_function;

HandleError comm_errhandler_function(MPI_Comm_errhandler_function* function, const char* name);
HandleError win_errhandler_function(MPI_Win_errhandler_function* function, const char* name);
HandleError file_errhandler_function(MPI_File_errhandler_function* function, const char* name);
HandleError session_errhandler_function(MPI_Session_errhandler_function* function, const char* name);

DatarepConversion datarep_conversion_function(MPI_Datarep_conversion_function* function, const char* name);
DatarepConversion datarep_conversion_function(MPI_Datarep_conversion_function_c* function, const char* name);
DatarepExtent datarep_extent_function(MPI_Datarep_extent_function* function, const char* name);

}  // namespace weft::mpi::abi::callbacks
