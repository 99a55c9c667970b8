! One program for every ABI, through mpif.h or, with USE_MODULE, through the module mpi.
! Rank 0 prints "passed on N ranks of" and the library's name.

module binding
#ifdef USE_MODULE
  use mpi
  implicit none
#else
  implicit none
  include 'mpif.h'
#endif
  integer :: rank, ranks, ierror
  integer :: seen(2) = 0  ! by a callback
contains
  subroutine expect(holds, claim)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: claim
    if (.not. holds) then
      print *, 'failed: ', claim
      call MPI_Abort(MPI_COMM_WORLD, 1, ierror)
    end if
  end subroutine

  subroutine keep_larger(terms, results, count, datatype)
    integer :: count, datatype, terms(count), results(count)
    seen(1) = datatype
    results = max(terms, results)
  end subroutine

  subroutine note_error(comm, code)
    integer :: comm, code
    seen = [comm, code]
  end subroutine

  subroutine add_state(comm, key, state, original, copy, flag, code)
    integer :: comm, key, code
    integer(kind=MPI_ADDRESS_KIND) :: state, original, copy
    logical :: flag
    seen = [comm, key]
    copy = original + state
    flag = .true.
    code = MPI_SUCCESS
  end subroutine
end module

subroutine check_messages
  use binding
  implicit none
  integer :: requests(2), status(MPI_STATUS_SIZE), statuses(MPI_STATUS_SIZE, 2), indices(2), index, count, absolute
  integer, volatile :: received
  integer(kind=MPI_ADDRESS_KIND) :: address(1)

  requests(1) = MPI_REQUEST_NULL
  call MPI_Irecv(received, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, requests(2), ierror)
  call MPI_Send(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 7, MPI_COMM_WORLD, ierror)
  call MPI_Waitany(2, requests, index, status, ierror)
  call MPI_Get_count(status, MPI_INTEGER, count, ierror)
  call expect(index == 2 .and. requests(2) == MPI_REQUEST_NULL, 'an index counts from 1')
  call expect(status(MPI_SOURCE) == received .and. status(MPI_TAG) == 7 .and. count == 1, 'a status')

  call MPI_Get_address(received, address(1), ierror)
  call MPI_Type_create_struct(1, [1], address, [MPI_INTEGER], absolute, ierror)
  call MPI_Type_commit(absolute, ierror)
#ifndef USE_MODULE
  call MPI_Type_commit(MPI_INTEGER, ierror)  ! a constant must not be written back
#endif
  call MPI_Irecv(MPI_BOTTOM, 1, absolute, 0, 9, MPI_COMM_SELF, requests(2), ierror)
  call MPI_Send(41, 1, MPI_INTEGER, 0, 9, MPI_COMM_SELF, ierror)
  call MPI_Waitsome(2, requests, count, indices, statuses, ierror)
  call expect(received == 41 .and. count == 1 .and. indices(1) == 2 .and. statuses(MPI_TAG, 1) == 9, 'MPI_BOTTOM')
  call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierror)
  call expect(all(MPI_STATUSES_IGNORE == 0), 'ignored statuses are not written')
  call MPI_Type_free(absolute, ierror)
  call expect(absolute == MPI_DATATYPE_NULL, 'a freed handle')
end subroutine

subroutine check_collectives
  use binding
  implicit none
  integer :: total, op, ring, peer, blocks(ranks), ones(ranks), types(ranks), dims(1), coords(1)
  double precision :: best(2)
  logical :: periods(1)

  total = rank + 1
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, ierror)
  call expect(total == ranks * (ranks + 1) / 2, 'MPI_IN_PLACE')
  best = [dble(min(rank, 1)), dble(rank)]
  call MPI_Allreduce(MPI_IN_PLACE, best, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, MPI_COMM_WORLD, ierror)
  call expect(all(nint(best) == min(ranks - 1, 1)), 'a pair of reals')

  call MPI_Op_create(keep_larger, .true., op, ierror)
  call MPI_Reduce_local(99, total, 1, MPI_INTEGER, op, ierror)
  call expect(total == 99 .and. seen(1) == MPI_INTEGER, 'an operation of the program')
  call MPI_Op_free(op, ierror)

  blocks = [(10 * rank + peer, peer = 0, ranks - 1)]
  ones = 1
  types = MPI_INTEGER
  call MPI_Alltoallw(MPI_IN_PLACE, [0], [0], [0], blocks, ones, [(4 * peer, peer = 0, ranks - 1)], types, &
                     MPI_COMM_WORLD, ierror)
  call expect(all(blocks == [(10 * peer + rank, peer = 0, ranks - 1)]), 'an array of types')

  call MPI_Cart_create(MPI_COMM_WORLD, 1, [ranks], [.true.], .false., ring, ierror)
  call MPI_Cart_get(ring, 1, dims, periods, coords, ierror)
  call expect(periods(1) .and. coords(1) == rank, 'an array of logicals')
  call MPI_Comm_free(ring, ierror)
end subroutine

subroutine check_strings
  use binding
  implicit none
  integer :: info, length
  character(len=12) :: text
  character(len=MPI_MAX_OBJECT_NAME) :: name
  logical :: found

  call MPI_Info_create(info, ierror)
  call MPI_Info_set(info, ' key  ', '  a b ', ierror)
  text = 'unchanged'
  call MPI_Info_get(info, 'other', 12, text, found, ierror)
  call expect(.not. found .and. text == 'unchanged', 'a missing key')
  call MPI_Info_get(info, 'key', 12, text, found, ierror)
  call expect(found .and. text == 'a b', 'blanks around a value')
  length = 2
  call MPI_Info_get_string(info, 'key', length, text, found, ierror)
  call expect(length == 3 .and. text == 'a', 'a length without a terminator')
  call MPI_Info_free(info, ierror)
  call MPI_Comm_set_name(MPI_COMM_SELF, ' one  ', ierror)
  call MPI_Comm_get_name(MPI_COMM_SELF, name, length, ierror)
  call expect(name == ' one' .and. length == 4, 'a name keeps its leading blanks')
end subroutine

subroutine check_callbacks
  use binding
  implicit none
  integer :: key, old_key, copy, handler, small
  integer(kind=MPI_ADDRESS_KIND) :: value, large
  logical :: found

  large = 2_MPI_ADDRESS_KIND**40
  call MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, value, found, ierror)
  call expect(found .and. value == huge(0), 'a predefined attribute is its value')
  call MPI_Comm_create_keyval(add_state, MPI_COMM_NULL_DELETE_FN, key, 5_MPI_ADDRESS_KIND, ierror)
  call MPI_Keyval_create(MPI_DUP_FN, MPI_NULL_DELETE_FN, old_key, 0, ierror)
  call MPI_Comm_set_attr(MPI_COMM_SELF, key, large, ierror)
  call MPI_Attr_put(MPI_COMM_SELF, old_key, -3, ierror)
  call MPI_Comm_dup(MPI_COMM_SELF, copy, ierror)
  call MPI_Comm_get_attr(copy, key, value, found, ierror)
  call expect(value == large + 5 .and. all(seen == [MPI_COMM_SELF, key]), 'a copy callback')
  call MPI_Attr_get(copy, old_key, small, found, ierror)
  call expect(found .and. small == -3, 'the attributes of MPI-1')

  call MPI_Comm_create_errhandler(note_error, handler, ierror)
  call MPI_Comm_set_errhandler(copy, handler, ierror)
  call MPI_Errhandler_free(handler, ierror)
  call MPI_Send(rank, 1, MPI_INTEGER, 1, 0, copy, ierror)
  call expect(ierror == MPI_ERR_RANK .and. all(seen == [copy, MPI_ERR_RANK]), 'an error handler')
  call MPI_Comm_free(copy, ierror)
end subroutine

subroutine check_windows_and_files
  use binding
  implicit none
  integer :: win, file, back(ranks), peer
  integer, volatile :: memory(2)
  integer(kind=MPI_ADDRESS_KIND) :: value
  logical :: found

  memory = -1
  call MPI_Win_create(memory, 8_MPI_ADDRESS_KIND, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierror)
  call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, ierror)
  call MPI_Win_fence(0, win, ierror)
  call MPI_Put(rank, 1, MPI_INTEGER, ranks - 1 - rank, 1_MPI_ADDRESS_KIND, 1, MPI_INTEGER, win, ierror)
  call MPI_Win_fence(0, win, ierror)
  call expect(value == 8 .and. all(memory == [-1, ranks - 1 - rank]), 'a window')
  call MPI_Win_free(win, ierror)

  call MPI_File_open(MPI_COMM_WORLD, 'data  ', MPI_MODE_RDWR + MPI_MODE_CREATE + MPI_MODE_DELETE_ON_CLOSE, &
                     MPI_INFO_NULL, file, ierror)
  inquire (file='data', exist=found)
  call MPI_File_write_ordered(file, rank, 1, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
  call MPI_File_read_at_all(file, 0_MPI_OFFSET_KIND, back, ranks, MPI_INTEGER, MPI_STATUS_IGNORE, ierror)
  call MPI_File_close(file, ierror)
  call expect(found .and. file == MPI_FILE_NULL .and. all(back == [(peer, peer = 0, ranks - 1)]), 'a file')
end subroutine

program fortran_test
  use binding
  implicit none
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: library
  integer :: length
  double precision :: start

  call MPI_Init(ierror)
  start = MPI_Wtime()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierror)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierror)
  call check_messages
  call check_collectives
  call check_strings
  call check_callbacks
  call check_windows_and_files
#ifdef USE_MODULE
  call MPI_Sizeof([start], length, ierror)
  call expect(length == 8, 'MPI_SIZEOF')
#endif
  call expect(MPI_Wtime() > start, 'the clock')
  call MPI_Get_library_version(library, length, ierror)
  if (rank == 0) print '(a, i0, 2a)', 'passed on ', ranks, ' ranks of ', library(1:4)
  call MPI_Finalize(ierror)
end program
