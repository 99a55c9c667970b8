#include "coll/nccl/library.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <vector>

namespace weft::coll::nccl {
namespace {

constexpr std::string_view kFileName = "/libnccl.so.2";

// A framework such as PyTorch brings its own, and two copies in a process would each take GPU memory.
void add_loaded_copies(std::vector<std::string>& paths) {
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* found) {
    if (std::string_view(object->dlpi_name).find(kFileName) != std::string_view::npos) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(object->dlpi_name);
    }
    return 0;
  };
  dl_iterate_phdr(visit, &paths);
}

// The program's RPATH, LD_LIBRARY_PATH and the system's folders.
std::vector<std::string> loaders_folders() {
  void* const program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo sizes{};
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &sizes) != 0) {
    return {};
  }
  std::vector<Dl_serinfo> storage(sizes.dls_size / sizeof(Dl_serinfo) + 1, sizes);
  if (dlinfo(program, RTLD_DI_SERINFO, storage.data()) != 0) {
    return {};
  }
  const Dl_serpath* const entries = storage.front().dls_serpath;
  std::vector<std::string> folders(sizes.dls_cnt);
  for (std::size_t index = 0; index < folders.size(); ++index) {
    folders[index] = entries[index].dls_name;
  }
  return folders;
}

// Full paths, since the bare name would give Weft's NCCL-compatible library wherever that is loaded.
std::vector<std::string> candidates() {
  std::vector<std::string> paths;
  add_loaded_copies(paths);
  std::vector<std::string> folders = loaders_folders();
  folders.insert(folders.end(), {"/usr/local/lib", "/usr/local/cuda/lib64"});
  for (const std::string& folder : folders) {
    if (std::string path = concat(folder, kFileName); access(path.c_str(), R_OK) == 0) {
      paths.push_back(std::move(path));
    }
  }
  return paths;
}

// NCCL calls its own public functions, which another library in the process may also define. The sanitizers
// end a process that asks for RTLD_DEEPBIND.
int binding() {
  for (const char* sanitizer : {"__asan_init", "__tsan_init", "__msan_init"}) {
    if (dlsym(RTLD_DEFAULT, sanitizer) != nullptr) {
      return 0;
    }
  }
  return RTLD_DEEPBIND;
}

// Each of Weft's front doors needs the runtime.
bool is_wefts_own(void* library) {
  const link_map* object = nullptr;
  if (dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&object)) != 0) {
    return false;
  }
  const char* names = nullptr;
  std::vector<std::size_t> needed;
  for (const ElfW(Dyn)* entry = object->l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_STRTAB) {
      // Not every loader has added the library's address.
      const ElfW(Addr) start = entry->d_un.d_ptr;
      names = reinterpret_cast<const char*>(start < object->l_addr ? object->l_addr + start : start);
    } else if (entry->d_tag == DT_NEEDED) {
      needed.push_back(entry->d_un.d_val);
    }
  }
  return names != nullptr && std::ranges::any_of(needed, [&](std::size_t offset) {
           return std::string_view(names + offset).starts_with("libweft.so");
         });
}

template <class Function>
Status find(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr ? Status() : error(Code::kInvalidArgument, "it has no function ", name);
}

Status find_functions(void* file, Library& library) {
  WEFT_TRY(find(file, "ncclGetErrorString", library.get_error_string));
  WEFT_TRY(find(file, "ncclGetLastError", library.get_last_error));
  WEFT_TRY(find(file, "ncclGetUniqueId", library.get_unique_id));
  WEFT_TRY(find(file, "ncclCommInitRankConfig", library.init_rank));
  WEFT_TRY(find(file, "ncclCommGetAsyncError", library.get_async_error));
  WEFT_TRY(find(file, "ncclCommAbort", library.abort));
  WEFT_TRY(find(file, "ncclCommDestroy", library.destroy));
  WEFT_TRY(find(file, "ncclGroupStart", library.group_start));
  WEFT_TRY(find(file, "ncclGroupEnd", library.group_end));
  WEFT_TRY(find(file, "ncclAllReduce", library.allreduce));
  WEFT_TRY(find(file, "ncclReduce", library.reduce));
  WEFT_TRY(find(file, "ncclReduceScatter", library.reduce_scatter));
  WEFT_TRY(find(file, "ncclBroadcast", library.broadcast));
  WEFT_TRY(find(file, "ncclAllGather", library.allgather));
  WEFT_TRY(find(file, "ncclSend", library.send));
  return find(file, "ncclRecv", library.receive);
}

Status load(Library& library) {
  std::array<char, PATH_MAX> full_path{};
  if (realpath(library.path.c_str(), full_path.data()) == nullptr) {
    return errno_error("cannot find it");
  }
  void* const file = dlopen(full_path.data(), RTLD_NOW | RTLD_LOCAL | binding());
  if (file == nullptr) {
    return error(Code::kInvalidArgument, dlerror());
  }
  if (is_wefts_own(file)) {
    return error(Code::kUnsupported, "it is Weft's own library, and not NCCL");
  }
  Outcome (*get_version)(int*) = nullptr;
  WEFT_TRY(find(file, "ncclGetVersion", get_version));
  if (get_version(&library.version) != Outcome::kSuccess || library.version < kOldestVersion) {
    return error(Code::kInvalidArgument, "its version is ", describe_version(library.version),
                 ", but Weft needs ", describe_version(kOldestVersion), " or later");
  }
  return find_functions(file, library);
}

Result<Library> open_file(const std::string& path) {
  Library library{.path = path};
  if (const Status loaded = load(library); !loaded.ok()) {
    return loaded.within(quote(path));
  }
  return library;
}

}  // namespace

Result<Library> Library::open(const std::string& path) {
  if (!path.empty()) {
    Result<Library> named = open_file(path);
    return named.ok() ? named : error(Code::kInvalidArgument, "WEFT_NCCL: ", named.status().message());
  }
  Status failure = error(Code::kUnsupported, "there is no libnccl.so.2 on the library path; see WEFT_NCCL");
  for (const std::string& candidate : candidates()) {
    Result<Library> found = open_file(candidate);
    if (found.ok()) {
      return found;
    }
    if (failure.code() == Code::kUnsupported) {
      failure = found.status();
    }
  }
  return failure;
}

Status Library::check(Outcome outcome, std::string_view function) const {
  if (outcome == Outcome::kSuccess || outcome == Outcome::kInProgress) {
    return {};
  }
  const std::string_view detail = get_last_error(nullptr);
  return error(Code::kSystem, function, ": ", get_error_string(outcome), detail.empty() ? "" : ": ", detail);
}

// Up to 2.8 the code had one digit less.
std::string describe_version(int version) {
  const int major_unit = version < 10000 ? 1000 : 10000;
  return concat(version / major_unit, '.', version % major_unit / 100, '.', version % 100);
}

}  // namespace weft::coll::nccl
