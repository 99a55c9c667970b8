#pragma once

#include <span>
#include <string_view>

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void get_library_version(TextOut version, Integer& resultlen);
void get_processor_name(TextOut name, Integer& resultlen);
double wtime() noexcept;
double wtick() noexcept;
void pcontrol(Integer level);

// Weft's Fortran types are those of gfortran, and cannot be set.
void get_fortran_info(std::span<const std::string_view> lacked_types, InfoHandle& info);
void set_fortran_info(InfoHandle info);
void get_fortran_booleans(Integer logical_size, void* logical_true, void* logical_false, Integer& is_set);
void set_fortran_booleans(Integer logical_size, void* logical_true, void* logical_false);

void alloc_mem(Integer size, InfoHandle info, void* baseptr);
void free_mem(void* base);

}  // namespace weft::mpi
