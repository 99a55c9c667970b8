#pragma once

#include <sys/types.h>

#include <atomic>
#include <mutex>
#include <span>
#include <string>

#include "host/base/bytes.h"
#include "host/base/descriptor.h"
#include "mpi_shim/rules/handle.h"

namespace weft::mpi::io {

// Throws the class that goes with errno. It says "cannot `action` `name`: " and the cause.
[[noreturn]] void reject_errno(std::string_view action, std::string_view name);

// An open file. Failures are thrown. Its calls may take long, so callers let other threads in meanwhile.
class PosixFile {
 public:
  // Keeps other processes and threads from a range, for atomic mode.
  class Lock {
   public:
    Lock(PosixFile& file, Integer begin, Integer end, bool is_for_writing);
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock();

   private:
    const PosixFile& file_;
    std::unique_lock<std::mutex> of_threads_;
  };

  void open(const std::string& name, int flags, mode_t permissions);
  // Some file systems report a failed write only now.
  void close();
  const std::string& name() const { return name_; }

  // Gives less than was asked for only at the end of the file.
  std::size_t read(Integer offset, std::span<std::byte> to) const;
  void write(Integer offset, Bytes from);
  void sync();
  bool has_unsynced_writes() const { return has_unsynced_writes_; }

  Integer size() const;
  void resize(Integer size_bytes) const;
  void allocate(Integer size_bytes) const;

 private:
  std::string name_;
  Descriptor descriptor_;
  std::mutex mutex_;
  std::atomic<bool> has_unsynced_writes_ = false;
  std::once_flag first_failed_write_;
};

}  // namespace weft::mpi::io
