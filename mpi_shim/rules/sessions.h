#pragma once

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void session_init(InfoHandle info, ErrhandlerHandle errhandler, SessionHandle& session);
void session_finalize(SessionHandle& session);
void session_get_info(SessionHandle session, InfoHandle& info_used);
void session_set_info(SessionHandle session, InfoHandle info);

void session_get_num_psets(SessionHandle session, InfoHandle info, Integer& npset_names);
void session_get_nth_pset(SessionHandle session, InfoHandle info, Integer n, Integer& pset_len,
                          char* pset_name);
void session_get_pset_info(SessionHandle session, const char* pset_name, InfoHandle& info);
void group_from_session_pset(SessionHandle session, const char* pset_name, GroupHandle& newgroup);

void session_get_errhandler(SessionHandle session, ErrhandlerHandle& errhandler);
void session_set_errhandler(SessionHandle session, ErrhandlerHandle errhandler);
void session_call_errhandler(SessionHandle session, ErrorClass errorcode);

}  // namespace weft::mpi
