#pragma once

// Synchronises windows.

#include "mpi_shim/rules/arguments.h"

namespace weft::mpi {

void win_fence(Assertions assertion, WinHandle win);

void win_post(GroupHandle group, Assertions assertion, WinHandle win);
void win_start(GroupHandle group, Assertions assertion, WinHandle win);
void win_complete(WinHandle win);
void win_wait(WinHandle win);
void win_test(WinHandle win, Integer& flag);

void win_lock(Integer lock_type, Integer rank, Assertions assertion, WinHandle win);
void win_unlock(Integer rank, WinHandle win);
void win_lock_all(Assertions assertion, WinHandle win);
void win_unlock_all(WinHandle win);

void win_flush(Integer rank, WinHandle win);
void win_flush_all(WinHandle win);
void win_flush_local(Integer rank, WinHandle win);
void win_flush_local_all(WinHandle win);
void win_sync(WinHandle win);

}  // namespace weft::mpi
