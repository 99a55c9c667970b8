#include "tools/common/prefix.h"

#include <unistd.h>

#include <climits>

namespace weft::tools {

Result<std::string> installation_prefix() {
  std::string path(PATH_MAX, '\0');
  const ssize_t size = readlink("/proc/self/exe", path.data(), path.size());
  if (size < 0) {
    return errno_error("cannot find Weft's installation: /proc/self/exe");
  }
  path.resize(static_cast<std::size_t>(size));
  const std::string directory = path.substr(0, path.rfind('/'));
  return directory.substr(0, directory.rfind('/'));
}

}  // namespace weft::tools
