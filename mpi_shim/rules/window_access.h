#pragma once

// Reads, writes and updates the memory of windows.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void put(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype, Integer target_rank,
         Integer target_disp, Integer target_count, DatatypeHandle target_datatype, WinHandle win);
void get(void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype, Integer target_rank,
         Integer target_disp, Integer target_count, DatatypeHandle target_datatype, WinHandle win);
void accumulate(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                Integer target_rank, Integer target_disp, Integer target_count,
                DatatypeHandle target_datatype, OpHandle op, WinHandle win);
void get_accumulate(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                    void* result_addr, Integer result_count, DatatypeHandle result_datatype,
                    Integer target_rank, Integer target_disp, Integer target_count,
                    DatatypeHandle target_datatype, OpHandle op, WinHandle win);

void rput(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype, Integer target_rank,
          Integer target_disp, Integer target_count, DatatypeHandle target_datatype, WinHandle win,
          RequestHandle& request);
void rget(void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype, Integer target_rank,
          Integer target_disp, Integer target_count, DatatypeHandle target_datatype, WinHandle win,
          RequestHandle& request);
void raccumulate(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                 Integer target_rank, Integer target_disp, Integer target_count,
                 DatatypeHandle target_datatype, OpHandle op, WinHandle win, RequestHandle& request);
void rget_accumulate(const void* origin_addr, Integer origin_count, DatatypeHandle origin_datatype,
                     void* result_addr, Integer result_count, DatatypeHandle result_datatype,
                     Integer target_rank, Integer target_disp, Integer target_count,
                     DatatypeHandle target_datatype, OpHandle op, WinHandle win, RequestHandle& request);

void fetch_and_op(const void* origin_addr, void* result_addr, DatatypeHandle datatype, Integer target_rank,
                  Integer target_disp, OpHandle op, WinHandle win);
void compare_and_swap(const void* origin_addr, const void* compare_addr, void* result_addr,
                      DatatypeHandle datatype, Integer target_rank, Integer target_disp, WinHandle win);

}  // namespace weft::mpi
