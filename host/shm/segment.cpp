#include "host/shm/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <array>

namespace weft::shm {
namespace {

std::string file_name(std::uint64_t id) {
  return concat("weft-", id);
}

}  // namespace

Result<Descriptor> Segment::create_file(std::uint64_t id, std::size_t size_bytes) {
  const std::string what = concat("cannot make ", size_bytes, " bytes of shared memory");
  // Growing past this limit would raise SIGXFSZ.
  if (rlimit limit{}; getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size_bytes) {
    return error(Code::kOutOfResources, what, ": the file size limit is ", limit.rlim_cur,
                 " bytes (raise it with 'ulimit -f')");
  }
  Descriptor file(memfd_create(file_name(id).c_str(), MFD_CLOEXEC));
  if (!file || ftruncate(file.get(), static_cast<off_t>(size_bytes)) != 0) {
    return errno_error(what);
  }
  return file;
}

Descriptor Segment::open_file_of(int pid, const SegmentHandle& handle) {
  const std::string path = concat("/proc/", pid, "/fd/", handle.descriptor);
  // The name proves that the process id has not passed to another process.
  std::array<char, 128> target{};
  if (readlink(path.c_str(), target.data(), target.size() - 1) < 0 ||
      std::string_view(target.data()).find(file_name(handle.id)) == std::string_view::npos) {
    return {};
  }
  return Descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC));
}

Result<Segment> Segment::map(const Descriptor& file, std::size_t size_bytes) {
  void* address = mmap(nullptr, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (address == MAP_FAILED) {
    return errno_error(concat("cannot map ", size_bytes, " bytes of shared memory"));
  }
  Segment segment;
  segment.mapping_ = {static_cast<std::byte*>(address), Unmapper{size_bytes}};
  return segment;
}

void Segment::Unmapper::operator()(std::byte* address) const {
  munmap(address, size_bytes);
}

void populate(std::byte* start, std::size_t size_bytes) {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE of Linux 5.14, which older headers lack
  const std::size_t offset =
      reinterpret_cast<std::uintptr_t>(start) % static_cast<std::size_t>(getpagesize());
  madvise(start - offset, size_bytes + offset, kPopulateWrite);
}

}  // namespace weft::shm
