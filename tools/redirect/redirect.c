// An audit library (see rtld-audit(7)) that makes the dynamic loader open Weft's library wherever a program
// asks for an MPI library. Unlike LD_LIBRARY_PATH it beats an RPATH, and unlike LD_PRELOAD it need not know
// the program's ABI. It watches no symbol, so calls cost nothing extra. It is C because every process of a
// job gets a private copy of each library that this one needs.

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct {
  const char* soname;
  const char* target;  // relative to lib/
} kRedirections[] = {
    {"libmpi.so.12", "weft/mpich/libmpi.so.12"},
    {"libmpich.so.12", "weft/mpich/libmpi.so.12"},
    {"libmpifort.so.12", "weft/mpich/libmpifort.so.12"},
    {"libmpichfort.so.12", "weft/mpich/libmpifort.so.12"},
    {"libmpi.so.40", "weft/openmpi/libmpi.so.40"},
    {"libmpi_mpifh.so.40", "weft/openmpi/libmpi_mpifh.so.40"},
    {"libmpi_usempi_ignore_tkr.so.40", "weft/openmpi/libmpi_mpifh.so.40"},
    {"libmpi_usempif08.so.40", "weft/openmpi/libmpi_mpifh.so.40"},
    {"libmpi_abi.so.1", "libmpi_abi.so.1"},
    {"libmpifort_abi.so.1", "libmpifort_abi.so.1"},
};

static char library_directory[PATH_MAX];

static const char* file_name(const char* path) {
  const char* slash = strrchr(path, '/');
  return slash == NULL ? path : slash + 1;
}

// True for the soname itself, and for the file behind it, such as libmpi.so.12.6.2.
static bool is_version_of(const char* name, const char* soname) {
  const size_t size = strlen(soname);
  if (strncmp(name, soname, size) != 0) {
    return false;
  }
  const char* rest = name + size;
  return *rest == '\0' || (*rest == '.' && rest[strspn(rest, ".0123456789")] == '\0');
}

static const char* target_of(const char* path) {
  for (size_t index = 0; index < sizeof kRedirections / sizeof kRedirections[0]; ++index) {
    if (is_version_of(file_name(path), kRedirections[index].soname)) {
      return kRedirections[index].target;
    }
  }
  return NULL;
}

static bool is_unversioned_mpi(const char* path) {
  const char* name = file_name(path);
  return strcmp(name, "libmpi.so") == 0 || strcmp(name, "libmpich.so") == 0 ||
         strcmp(name, "libmpi_abi.so") == 0;
}

// A name such as libmpi.so tells no ABI, but the file that it links to does.
static const char* target_behind_link(const char* path) {
  char resolved[PATH_MAX];
  return strchr(path, '/') != NULL && realpath(path, resolved) != NULL ? target_of(resolved) : NULL;
}

unsigned int la_version(unsigned int version) {
  Dl_info self;
  if (dladdr(library_directory, &self) == 0 || realpath(self.dli_fname, library_directory) == NULL) {
    return 0;
  }
  // From lib/weft/libweft_redirect.so to lib.
  for (int step = 0; step < 2; ++step) {
    char* slash = strrchr(library_directory, '/');
    if (slash != NULL) {
      *slash = '\0';
    }
  }
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

char* la_objsearch(const char* name, uintptr_t* cookie, unsigned int flag) {
  // The loader holds its lock, and is done with one answer before it asks for the next.
  static char path[2 * PATH_MAX];

  const struct link_map* requester = (const struct link_map*)*cookie;
  const char* target = NULL;
  if (is_unversioned_mpi(name)) {
    target = target_behind_link(name);
  } else if (flag == LA_SER_ORIG) {
    // A library swapped in the middle of a search keeps the other's name, so its $ORIGIN misses Weft.
    const bool is_misled = is_unversioned_mpi(requester->l_name) && strstr(name, "libweft") == name;
    target = is_misled ? name : target_of(name);
  }
  if (target == NULL) {
    return (char*)name;
  }
  snprintf(path, sizeof path, "%s/%s", library_directory, target);
  return path;
}
