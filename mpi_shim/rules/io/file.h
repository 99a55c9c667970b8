#pragma once

#include "mpi_shim/rules/io/file_view.h"
#include "mpi_shim/rules/io/files.h"
#include "mpi_shim/rules/io/posix_file.h"
#include "mpi_shim/rules/io/representation.h"
#include "mpi_shim/rules/io/shared_pointer.h"
#include "mpi_shim/rules/process.h"

namespace weft::mpi::io {

// The hints of collective buffering. Those of rank 0 count.
struct Buffering {
  bool is_allowed = true;
  Integer stripe_bytes = 4 * kMiB;
  Integer aggregators = 1;
};

struct File {
  // A split collective that has begun.
  struct Split {
    Direction direction;
    std::size_t size_bytes;
    std::optional<Error> failure;
  };

  bool has(unsigned mode) const { return (amode.modes & mode) != 0; }

  std::unique_ptr<coll::Team> team;
  SessionHandle session;
  AccessMode amode;
  PosixFile posix;
  std::string path_to_delete;  // in rank 0; the working directory may change
  ErrorHandler errhandler;
  Buffering buffering;
  bool is_atomic = false;

  FileView view;
  Representation representation;
  DatatypeHandle etype = predefined::kByte;  // copies that the program cannot free
  DatatypeHandle filetype = predefined::kByte;
  Integer position = 0;
  SharedPointer shared;
  std::optional<Split> split;
};

inline File& file_of(FileHandle fh) {
  return *process().files.get(fh, "fh");
}

// Collective.
void wait_for_all_ranks(const File& file);

// These reject a call that the file's mode does not allow.
void check_may(const File& file, Direction direction);
void check_is_not_sequential(const File& file);

void take_hints(File& file, InfoHandle info);

}  // namespace weft::mpi::io
