#pragma once

// MPI's calls on files.

#include "mpi_shim/rules/callbacks.h"
#include "mpi_shim/rules/error_handler.h"

namespace weft::mpi::io {

enum class Direction : std::uint8_t { kRead, kWrite };
enum class Pointer : std::uint8_t { kOwn, kShared };
enum class Company : std::uint8_t { kAlone, kTogether };

// ---- files.cpp

// The default handler for a handle that is null or bad.
Recipient recipient_of(FileHandle fh);

void open(CommHandle comm, const char* filename, AccessMode amode, InfoHandle info, FileHandle& fh);
void close(FileHandle& fh);
void remove(const char* filename, InfoHandle info);
void sync(FileHandle fh);

void set_size(FileHandle fh, Integer size);
void preallocate(FileHandle fh, Integer size);
void get_size(FileHandle fh, Integer& size);
void get_group(FileHandle fh, GroupHandle& group);
void get_amode(FileHandle fh, AccessMode& amode);
void set_info(FileHandle fh, InfoHandle info);
void get_info(FileHandle fh, InfoHandle& info_used);
void set_atomicity(FileHandle fh, Integer flag);
void get_atomicity(FileHandle fh, Integer& flag);

void get_errhandler(FileHandle file, ErrhandlerHandle& errhandler);
void set_errhandler(FileHandle file, ErrhandlerHandle errhandler);
void call_errhandler(FileHandle fh, ErrorClass errorcode);

// ---- positions.cpp

void set_view(FileHandle fh, Integer disp, DatatypeHandle etype, DatatypeHandle filetype, const char* datarep,
              InfoHandle info);
void get_view(FileHandle fh, Integer& disp, DatatypeHandle& etype, DatatypeHandle& filetype, TextOut datarep);
void get_type_extent(FileHandle fh, DatatypeHandle datatype, Integer& extent);
void get_byte_offset(FileHandle fh, Integer offset, Integer& disp);
void seek(FileHandle fh, Integer offset, Integer whence);
void seek_shared(FileHandle fh, Integer offset, Integer whence);
void get_position(FileHandle fh, Integer& offset);
void get_position_shared(FileHandle fh, Integer& offset);

// ---- representation.cpp

void register_datarep(TextIn datarep, DatarepConversion read_conversion_fn,
                      DatarepConversion write_conversion_fn, DatarepExtent dtype_file_extent_fn,
                      void* extra_state);

// ---- access.cpp

// An access's last argument. With none it begins a split collective.
struct Ending {
  Ending() = default;
  explicit Ending(Receipt& blocking) : status(&blocking) {}
  explicit Ending(RequestHandle& nonblocking) : request(&nonblocking) {}

  Receipt* status = nullptr;
  RequestHandle* request = nullptr;
};

void access(Direction direction, Pointer pointer, Company company, FileHandle fh, const void* buf,
            Integer count, DatatypeHandle datatype, Ending ending);
void access_at(Direction direction, Company company, FileHandle fh, Integer offset, const void* buf,
               Integer count, DatatypeHandle datatype, Ending ending);
void end_access(Direction direction, FileHandle fh, const void* buf, Receipt& status);

// What the table of functions calls the leading arguments.
namespace word {
constexpr Direction kRead = Direction::kRead;
constexpr Direction kWrite = Direction::kWrite;
constexpr Pointer kOwn = Pointer::kOwn;
constexpr Pointer kShared = Pointer::kShared;
constexpr Company kAlone = Company::kAlone;
constexpr Company kTogether = Company::kTogether;
}  // namespace word

}  // namespace weft::mpi::io
