#pragma once

// Makes, describes and frees windows.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void win_create(void* base, Integer size, Integer disp_unit, InfoHandle info, CommHandle comm,
                WinHandle& win);
// `baseptr` is the address of a pointer.
void win_allocate(Integer size, Integer disp_unit, InfoHandle info, CommHandle comm, void* baseptr,
                  WinHandle& win);
void win_allocate_shared(Integer size, Integer disp_unit, InfoHandle info, CommHandle comm, void* baseptr,
                         WinHandle& win);
void win_create_dynamic(InfoHandle info, CommHandle comm, WinHandle& win);
void win_free(WinHandle& win);

void win_shared_query(WinHandle win, Integer rank, Integer& size, Integer& disp_unit, void* baseptr);
void win_attach(WinHandle win, void* base, Integer size);
void win_detach(WinHandle win, const void* base);

void win_get_group(WinHandle win, GroupHandle& group);
void win_set_name(WinHandle win, TextIn win_name);
void win_get_name(WinHandle win, TextOut win_name, Integer& resultlen);
void win_set_info(WinHandle win, InfoHandle info);
void win_get_info(WinHandle win, InfoHandle& info_used);

// An ABI's values of the predefined attributes. The program gets pointers to them.
struct WindowConstants {
  int flavour_create;
  int flavour_allocate;
  int flavour_shared;
  int flavour_dynamic;
  int unified;
};

void win_get_attr(WinHandle win, Integer keyval, const WindowConstants& constants, void* attribute_val,
                  Integer& flag);
void win_set_attr(WinHandle win, Integer keyval, void* attribute_val);
void win_delete_attr(WinHandle win, Integer keyval);

void win_get_errhandler(WinHandle win, ErrhandlerHandle& errhandler);
void win_set_errhandler(WinHandle win, ErrhandlerHandle errhandler);
void win_call_errhandler(WinHandle win, ErrorClass errorcode);

}  // namespace weft::mpi
