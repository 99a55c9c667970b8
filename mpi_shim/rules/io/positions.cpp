// A file's view, and the two pointers into it.

#include "mpi_shim/rules/agreement.h"
#include "mpi_shim/rules/datatypes.h"
#include "mpi_shim/rules/io/file.h"

namespace weft::mpi::io {
namespace {

Integer start_of_view(File& file, Integer disp, Integer shared_offset) {
  if ((disp == symbol::kDisplacementCurrent) != file.has(AccessMode::kSequential)) {
    reject_value(ErrorClass::kArg, "disp", disp,
                 "but MPI_DISPLACEMENT_CURRENT and MPI_MODE_SEQUENTIAL go together");
  }
  return disp == symbol::kDisplacementCurrent ? shared_offset : disp;
}

// Collective. Every rank has ended its earlier accesses, and none has begun a later one.
Integer offset_of_shared_pointer(File& file) {
  wait_for_all_ranks(file);
  return file.view.offset_of(file.shared.advance(0));
}

Integer sought(const File& file, Integer current, Integer offset, Integer whence) {
  Integer base = current;
  if (whence == symbol::kSeekSet) {
    base = 0;
  } else if (whence == symbol::kSeekEnd) {
    base = file.view.end_position(file.posix.size());
  } else if (whence != symbol::kSeekCur) {
    reject_value(ErrorClass::kArg, "whence", whence,
                 "which is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END");
  }
  Integer position = 0;
  if (__builtin_add_overflow(base, offset, &position) || position < 0) {
    reject_value(ErrorClass::kArg, "offset", offset, "which from position ", base, " leads outside the view");
  }
  return position;
}

}  // namespace

// If any rank's view is refused, all keep theirs.
void set_view(FileHandle fh, Integer disp, DatatypeHandle etype, DatatypeHandle filetype, const char* datarep,
              InfoHandle info) {
  File& file = file_of(fh);
  const Integer shared_offset = file.has(AccessMode::kSequential) ? offset_of_shared_pointer(file) : 0;
  Representation representation;
  FileView view;
  Outcome outcome;
  outcome.attempt([&] {
    check_hints(info);
    committed_datatype(etype, "etype");
    committed_datatype(filetype, "filetype");
    representation = find_representation(non_null(datarep, "datarep"));
    const LayoutPtr of_etype = layout_in_file(representation, etype);
    view = FileView(start_of_view(file, disp, shared_offset), *of_etype,
                    layout_in_file(representation, filetype), !file.has(AccessMode::kReadOnly));
  });
  outcome.agree(*file.team);

  take_hints(file, info);
  drop_copy(std::exchange(file.etype, copy_of(etype)));
  drop_copy(std::exchange(file.filetype, copy_of(filetype)));
  file.view = std::move(view);
  file.representation = std::move(representation);
  file.position = 0;
  if (file.team->rank() == 0) {
    file.shared.set(0);
  }
  wait_for_all_ranks(file);
}

void get_view(FileHandle fh, Integer& disp, DatatypeHandle& etype, DatatypeHandle& filetype,
              TextOut datarep) {
  const File& file = file_of(fh);
  disp = file.view.start();
  etype = copy_of(file.etype);
  filetype = copy_of(file.filetype);
  datarep.assign(file.representation.name);
}

void get_type_extent(FileHandle fh, DatatypeHandle datatype, Integer& extent) {
  const File& file = file_of(fh);
  datatype_of(datatype);
  extent = layout_in_file(file.representation, datatype)->extent();
}

void get_byte_offset(FileHandle fh, Integer offset, Integer& disp) {
  disp = file_of(fh).view.offset_of(offset);
}

void seek(FileHandle fh, Integer offset, Integer whence) {
  File& file = file_of(fh);
  check_is_not_sequential(file);
  file.position = sought(file, file.position, offset, whence);
}

void seek_shared(FileHandle fh, Integer offset, Integer whence) {
  File& file = file_of(fh);
  check_is_not_sequential(file);
  wait_for_all_ranks(file);
  Outcome outcome;
  if (file.team->rank() == 0) {
    outcome.attempt([&] { file.shared.set(sought(file, file.shared.advance(0), offset, whence)); });
  }
  outcome.agree(*file.team);
}

void get_position(FileHandle fh, Integer& offset) {
  const File& file = file_of(fh);
  check_is_not_sequential(file);
  offset = file.position;
}

void get_position_shared(FileHandle fh, Integer& offset) {
  offset = file_of(fh).shared.advance(0);
}

}  // namespace weft::mpi::io
