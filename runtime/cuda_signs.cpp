#include "runtime/cuda_signs.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <span>
#include <string_view>
#include <vector>

#include "host/base/descriptor.h"

namespace weft::runtime {
namespace {

bool driver_is_initialized() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  if (driver == nullptr) {
    return false;
  }
  const auto count_devices = reinterpret_cast<int (*)(int*)>(dlsym(driver, "cuDeviceGetCount"));
  int count = 0;
  const bool answers = count_devices != nullptr && count_devices(&count) == 0;
  dlclose(driver);
  return answers;
}

// Empty unless the file holds them all.
template <class T>
std::vector<T> read_array(const Descriptor& file, std::size_t offset, std::size_t count) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || count > static_cast<std::size_t>(status.st_size) / sizeof(T)) {
    return {};
  }
  std::vector<T> items(count);
  const ssize_t got = pread(file.get(), items.data(), count * sizeof(T), static_cast<off_t>(offset));
  return got == static_cast<ssize_t>(count * sizeof(T)) ? items : std::vector<T>();
}

// Only the file has the names of sections, and nvcc's is the one trace of its default, static runtime.
bool has_kernels(const char* path) {
  const Descriptor file(open(path, O_RDONLY | O_CLOEXEC));
  const auto header = read_array<ElfW(Ehdr)>(file, 0, 1);
  if (header.empty()) {
    return false;
  }
  const auto sections = read_array<ElfW(Shdr)>(file, header[0].e_shoff, header[0].e_shnum);
  if (header[0].e_shstrndx >= sections.size()) {
    return false;
  }
  const ElfW(Shdr)& table = sections[header[0].e_shstrndx];
  const auto names = read_array<char>(file, table.sh_offset, table.sh_size);
  return std::string_view(names.data(), names.size()).find(".nv_fatbin") != std::string_view::npos;
}

bool is_cuda_library(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  return name.starts_with("libcuda.so") || name.starts_with("libcudart");
}

bool needs_cuda_library(const dl_phdr_info& object, const ElfW(Dyn) * entries) {
  ElfW(Addr) names = 0;
  std::vector<std::size_t> needed;
  for (const ElfW(Dyn)* entry = entries; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) {
      // The loader relocates the entry only where it is writable.
      names = entry->d_un.d_ptr + (entry->d_un.d_ptr < object.dlpi_addr ? object.dlpi_addr : 0);
    } else if (entry->d_tag == DT_NEEDED) {
      needed.push_back(entry->d_un.d_val);
    }
  }
  return std::any_of(needed.begin(), needed.end(), [&](std::size_t offset) {
    return is_cuda_library(reinterpret_cast<const char*>(names + offset));
  });
}

// CUDA's own libraries prove nothing: a profiler, or Weft, may have loaded them.
int uses_cuda(dl_phdr_info* object, std::size_t /*size_bytes*/, void* /*context*/) {
  if (is_cuda_library(object->dlpi_name)) {
    return 0;
  }
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    const auto* entries = reinterpret_cast<const ElfW(Dyn)*>(object->dlpi_addr + segment.p_vaddr);
    if (segment.p_type == PT_DYNAMIC && needs_cuda_library(*object, entries)) {
      return 1;
    }
  }
  return has_kernels(*object->dlpi_name == '\0' ? "/proc/self/exe" : object->dlpi_name) ? 1 : 0;
}

}  // namespace

bool program_shows_use_of_cuda() {
  // Once, and so before Weft has any thread load UCX: the scan reads every object's file.
  static const bool has_cuda_code = dl_iterate_phdr(uses_cuda, nullptr) != 0;
  return has_cuda_code || driver_is_initialized();
}

}  // namespace weft::runtime
