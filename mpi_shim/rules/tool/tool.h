#pragma once

// MPI_T. The control variables are Weft's settings, and the performance variables its counters.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi::tool {

// ---- state.cpp

void init_thread(Integer required, Integer& provided);
void finalize();

// ---- control_variables.cpp

void cvar_get_num(Integer& num_cvar);
void cvar_get_index(const char* name, Integer& cvar_index);
void cvar_get_info(Integer cvar_index, char* name, int* name_len, Integer& verbosity,
                   DatatypeHandle& datatype, Integer& enumtype, char* desc, int* desc_len, Integer& bind,
                   Integer& scope);
void cvar_handle_alloc(Integer cvar_index, void* obj_handle, Integer& handle, Integer& count);
void cvar_handle_free(Integer& handle);
void cvar_read(Integer handle, void* buf);
void cvar_write(Integer handle, const void* buf);
void enum_get_info(Integer enumtype, Integer& num, char* name, int* name_len);
void enum_get_item(Integer enumtype, Integer index, Integer& value, char* name, int* name_len);

// ---- performance_variables.cpp

void pvar_get_num(Integer& num_pvar);
void pvar_get_index(const char* name, Integer var_class, Integer& pvar_index);
void pvar_get_info(Integer pvar_index, char* name, int* name_len, Integer& verbosity, Integer& var_class,
                   DatatypeHandle& datatype, Integer& enumtype, char* desc, int* desc_len, Integer& bind,
                   Integer& readonly, Integer& continuous, Integer& atomic);
void pvar_session_create(Integer& session);
void pvar_session_free(Integer& session);
void pvar_handle_alloc(Integer session, Integer pvar_index, void* obj_handle, Integer& handle,
                       Integer& count);
void pvar_handle_free(Integer session, Integer& handle);
void pvar_start(Integer session, Integer handle);
void pvar_stop(Integer session, Integer handle);
void pvar_reset(Integer session, Integer handle);
void pvar_read(Integer session, Integer handle, void* buf);
void pvar_readreset(Integer session, Integer handle, void* buf);
void pvar_write(Integer session, Integer handle, const void* buf);

// ---- categories.cpp

void category_get_num(Integer& num_cat);
void category_get_index(const char* name, Integer& cat_index);
void category_get_info(Integer cat_index, char* name, int* name_len, char* desc, int* desc_len,
                       Integer& num_cvars, Integer& num_pvars, Integer& num_categories);
void category_get_cvars(Integer cat_index, Integer len, ArrayOut<Integer> indices);
void category_get_pvars(Integer cat_index, Integer len, ArrayOut<Integer> indices);

// There are no events, sources of events or subcategories, and no category ever changes.
void give_zero(Integer& number);
void category_get_num_events(Integer cat_index, Integer& num_events);
void category_get_none(Integer cat_index, Integer len, ArrayOut<Integer> indices);
void no_such_index();
void no_such_name();
void no_such_handle();

}  // namespace weft::mpi::tool
