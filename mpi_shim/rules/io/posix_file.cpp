#include "mpi_shim/rules/io/posix_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "mpi_shim/rules/error.h"

namespace weft::mpi::io {
namespace {

ErrorClass class_of_errno() {
  switch (errno) {
    case ENOENT:
      return ErrorClass::kNoSuchFile;
    case EEXIST:
      return ErrorClass::kFileExists;
    case EACCES:
    case EPERM:
      return ErrorClass::kAccess;
    case ENAMETOOLONG:
    case ENOTDIR:
    case EISDIR:
    case ELOOP:
      return ErrorClass::kBadFile;
    case EROFS:
      return ErrorClass::kReadOnly;
    case ENOSPC:
      return ErrorClass::kNoSpace;
    case EDQUOT:
      return ErrorClass::kQuota;
    case EBUSY:
    case ETXTBSY:
      return ErrorClass::kFileInUse;
    default:
      return ErrorClass::kIo;
  }
}

Error errno_failure(std::string_view action, std::string_view name) {
  const int cause = errno;
  const std::string what = concat("cannot ", action, ' ', quote(name));
  errno = cause;
  return {class_of_errno(), std::string(errno_error(what).message())};
}

template <class Call>
auto despite_signals(Call call) {
  auto result = call();
  while (result < 0 && errno == EINTR) {
    result = call();
  }
  return result;
}

int set_lock(int descriptor, short type, Integer begin, Integer length) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = begin;
  range.l_len = length;
  return despite_signals([&] { return fcntl(descriptor, F_OFD_SETLKW, &range); });
}

}  // namespace

void reject_errno(std::string_view action, std::string_view name) {
  throw errno_failure(action, name);
}

PosixFile::Lock::Lock(PosixFile& file, Integer begin, Integer end, bool is_for_writing)
    : file_(file), of_threads_(file.mutex_) {
  if (set_lock(file.descriptor_.get(), is_for_writing ? F_WRLCK : F_RDLCK, begin, end - begin) != 0) {
    reject_errno("lock, as atomic mode must,", file.name_);
  }
}

PosixFile::Lock::~Lock() {
  set_lock(file_.descriptor_.get(), F_UNLCK, 0, 0);
}

void PosixFile::open(const std::string& name, int flags, mode_t permissions) {
  name_ = name;
  descriptor_.reset(despite_signals([&] { return ::open(name.c_str(), flags | O_CLOEXEC, permissions); }));
  struct stat facts {};
  if (!descriptor_ || fstat(descriptor_.get(), &facts) != 0) {
    reject_errno("open", name);
  }
  if (S_ISDIR(facts.st_mode)) {
    errno = EISDIR;
    reject_errno("open", name);
  }
}

void PosixFile::close() {
  if (::close(descriptor_.release()) != 0 && errno != EINTR) {
    reject_errno("finish writing", name_);
  }
}

std::size_t PosixFile::read(Integer offset, std::span<std::byte> to) const {
  std::size_t done = 0;
  while (done < to.size()) {
    const ssize_t count = despite_signals([&] {
      return pread(descriptor_.get(), to.data() + done, to.size() - done,
                   offset + static_cast<Integer>(done));
    });
    if (count < 0) {
      reject_errno("read", name_);
    }
    if (count == 0) {
      break;
    }
    done += static_cast<std::size_t>(count);
  }
  return done;
}

void PosixFile::write(Integer offset, Bytes from) {
  while (!from.empty()) {
    const ssize_t count =
        despite_signals([&] { return pwrite(descriptor_.get(), from.data(), from.size(), offset); });
    if (count <= 0) {
      errno = count == 0 ? ENOSPC : errno;
      Error failure = errno_failure("write", name_);
      // A file's errors return by default, and many programs never look.
      std::call_once(first_failed_write_, [&] { report(failure.message); });
      throw Error(std::move(failure));
    }
    has_unsynced_writes_ = true;
    offset += count;
    from = from.subspan(static_cast<std::size_t>(count));
  }
}

void PosixFile::sync() {
  has_unsynced_writes_ = false;
  // A device such as /dev/null has nothing to synchronise.
  if (despite_signals([&] { return fsync(descriptor_.get()); }) != 0 && errno != EINVAL) {
    reject_errno("synchronise", name_);
  }
}

Integer PosixFile::size() const {
  struct stat facts {};
  if (fstat(descriptor_.get(), &facts) != 0) {
    reject_errno("find the size of", name_);
  }
  return facts.st_size;
}

void PosixFile::resize(Integer size_bytes) const {
  if (despite_signals([&] { return ftruncate(descriptor_.get(), size_bytes); }) != 0) {
    reject_errno("resize", name_);
  }
}

void PosixFile::allocate(Integer size_bytes) const {
  if (size_bytes != 0 && (errno = posix_fallocate(descriptor_.get(), 0, size_bytes)) != 0) {
    reject_errno("allocate space for", name_);
  }
}

}  // namespace weft::mpi::io
