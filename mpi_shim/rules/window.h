#pragma once

#include <memory>
#include <string>

#include "host/rma/window.h"
#include "mpi_shim/rules/attributes.h"
#include "mpi_shim/rules/error.h"
#include "mpi_shim/rules/info.h"

namespace weft::mpi {

struct WindowKernels;

struct Window {
  using Flavour = rma::WindowOptions::Kind;

  // For an argument that may be MPI_PROC_NULL, which gives nothing.
  std::optional<int> checked_rank(Integer rank, const char* argument) const {
    if (rank >= 0 && rank < ranks) [[likely]] {
      return static_cast<int>(rank);
    }
    if (rank != symbol::kProcNull) {
      reject_value(ErrorClass::kRank, argument, rank, "but win has ranks 0 to ", ranks - 1);
    }
    return std::nullopt;
  }

  std::unique_ptr<rma::Window> engine;
  std::shared_ptr<WindowKernels> kernels;  // null until kernels have a handle; it ends before the engine
  int ranks = 0;
  Flavour flavour = Flavour::kRegistered;
  // The predefined attributes. The program gets pointers to the last two.
  void* base = nullptr;
  Integer size_bytes = 0;
  int unit_bytes = 1;

  std::uint64_t loans = 0;  // to the native API

  Info hints;
  std::optional<std::string> asserted_kinds;  // of memory
  std::string name;
  Attributes attributes;
  ErrorHandler errhandler;
  SessionHandle session;
};

}  // namespace weft::mpi
