#pragma once

// What error codes mean. Any thread may call these, at any time.

#include "mpi_shim/rules/arguments.h"
#include "mpi_shim/rules/error.h"

namespace weft::mpi {

// Keeps an error's message for MPI_Error_string.
void remember(const Error& error, std::string_view function);
// Such as "MPI_ERR_RANK".
std::string name_of(ErrorClass code);
// The highest class that the program has added and not removed.
std::optional<ErrorClass> last_added_class();

void error_class(ErrorClass errorcode, ErrorClass& errorclass);
void error_string(ErrorClass errorcode, TextOut string, Integer& resultlen);

void add_error_class(ErrorClass& errorclass);
void add_error_code(ErrorClass errorclass, ErrorClass& errorcode);
void add_error_string(ErrorClass errorcode, TextIn string);
void remove_error_class(ErrorClass errorclass);
void remove_error_code(ErrorClass errorcode);
void remove_error_string(ErrorClass errorcode);

}  // namespace weft::mpi
