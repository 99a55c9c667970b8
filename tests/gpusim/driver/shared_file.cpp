#include "tests/gpusim/driver/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "tests/gpusim/common/diagnostics.h"
#include "tests/gpusim/driver/call.h"
#include "tests/gpusim/driver/watchdog.h"

namespace weft::gpusim {
namespace {

void require_resource(bool is_granted, std::string_view system_call) {
  if (!is_granted) {
    refuse(CUDA_ERROR_OUT_OF_MEMORY,
           concat(system_call, " for simulated memory failed: ", std::strerror(errno)));
  }
}

std::uint64_t inode_of(const Descriptor& file) {
  struct stat status {};
  require(fstat(file.get(), &status) == 0, CUDA_ERROR_INVALID_HANDLE);
  return status.st_ino;
}

}  // namespace

Descriptor create_memory_file(std::size_t size_bytes) {
  Descriptor file(memfd_create("gpusim", MFD_CLOEXEC));
  require_resource(static_cast<bool>(file), "memfd_create");
  require_resource(ftruncate(file.get(), static_cast<off_t>(size_bytes)) == 0, "ftruncate");
  return file;
}

void* map_memory(int descriptor, std::size_t size_bytes, int flags) {
  void* data = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
  require_resource(data != MAP_FAILED, "mmap");
  return data;
}

FileName publish(const Descriptor& file) {
  note_sharing();
  return {getpid(), file.get(), inode_of(file)};
}

Descriptor open_published(const FileName& name) {
  require(name.process > 0);
  require(name.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
  return open_file(name);
}

Descriptor open_file(const FileName& name) {
  // If the file is gone, the descriptor may now be some other one, which must not be opened.
  const Descriptor location(
      open(concat("/proc/", name.process, "/fd/", name.descriptor).c_str(), O_PATH | O_CLOEXEC));
  require(inode_of(location) == name.inode, CUDA_ERROR_INVALID_HANDLE);
  Descriptor file(open(concat("/proc/self/fd/", location.get()).c_str(), O_RDWR | O_CLOEXEC));
  require(static_cast<bool>(file), CUDA_ERROR_INVALID_HANDLE);
  note_sharing();
  return file;
}

}  // namespace weft::gpusim
