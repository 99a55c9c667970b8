#include "runtime/installation.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

namespace weft::runtime {
namespace {

std::string folder_of(const char* file) {
  const std::unique_ptr<char, decltype(&std::free)> resolved(realpath(file, nullptr), std::free);
  const std::string path = resolved ? resolved.get() : file;
  return path.substr(0, path.rfind('/'));
}

// The folders that may be Weft's lib/.
std::vector<std::string> library_folders() {
  Dl_info symbol{};
  void* object = nullptr;
  if (dladdr1(reinterpret_cast<void*>(&library_folders), &symbol, &object, RTLD_DL_LINKMAP) != 0) {
    const char* file = static_cast<const link_map*>(object)->l_name;
    if (*file != '\0') {
      return {folder_of(file)};
    }
  }
  // The runtime is linked into a program, which lives in bin/ or in a folder such as tests/bin/.
  const std::string programs = folder_of("/proc/self/exe");
  return {programs + "/../lib", programs + "/../../lib"};
}

}  // namespace

Result<std::string> find_installed(std::string_view path_from_lib) {
  const std::vector<std::string> folders = library_folders();
  for (const std::string& folder : folders) {
    if (std::string path = concat(folder, '/', path_from_lib); access(path.c_str(), F_OK) == 0) {
      return path;
    }
  }
  return error(Code::kUnsupported, "there is no ", folders.front(), '/', path_from_lib);
}

}  // namespace weft::runtime
