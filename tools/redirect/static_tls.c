// Makes up for a side effect of auditing. With an audit library, glibc fixes the size of static thread-local
// storage before it has seen the program's libraries, so they must fit into a small spare area; jemalloc and
// ThreadSanitizer do not, and fail with "cannot allocate memory in static TLS block".
//
// The launcher enlarges that area enough for ordinary programs. If the libraries need more still, the process
// executes itself again with a larger setting. None of the program's code has run by then.

#include "tools/redirect/static_tls.h"

#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

static char** arguments;
static bool is_starting = true;
static size_t needed_bytes = kDefaultSpareTlsBytes;

// glibc passes constructors the arguments of main().
__attribute__((constructor)) static void remember_arguments(int count, char** values) {
  (void)count;
  arguments = values;
}

static size_t tls_bytes_of(const char* path) {
  const int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) {
    return 0;
  }
  size_t size_bytes = 0;
  ElfW(Ehdr) header;
  if (pread(file, &header, sizeof header, 0) == sizeof header) {
    for (size_t index = 0; index < header.e_phnum; ++index) {
      ElfW(Phdr) segment;
      const off_t offset = (off_t)(header.e_phoff + index * sizeof segment);
      if (pread(file, &segment, sizeof segment, offset) == sizeof segment && segment.p_type == PT_TLS) {
        size_bytes = segment.p_memsz + segment.p_align;
      }
    }
  }
  close(file);
  return size_bytes;
}

// The last of several settings counts.
static size_t spare_bytes(const char* tunables) {
  size_t size_bytes = kDefaultSpareTlsBytes;
  while ((tunables = strstr(tunables, WEFT_TLS_TUNABLE)) != NULL) {
    tunables += strlen(WEFT_TLS_TUNABLE);
    size_bytes = strtoul(tunables, NULL, 0);
  }
  return size_bytes;
}

// If this fails, the loader carries on and reports what does not fit.
static void restart_with(const char* tunables, size_t size_bytes) {
  char program[PATH_MAX];
  char* setting = NULL;
  const bool loader_is_the_program = getauxval(AT_BASE) == 0;  // it has consumed some of the arguments
  if (loader_is_the_program || realpath("/proc/self/exe", program) == NULL ||
      asprintf(&setting, "%s%s" WEFT_TLS_TUNABLE "%zu", tunables, *tunables == '\0' ? "" : ":", size_bytes) <
          0) {
    return;
  }
  if (setenv("GLIBC_TUNABLES", setting, 1) == 0) {
    execv(program, arguments);
  }
  free(setting);
}

unsigned int la_objopen(struct link_map* map, Lmid_t name_space, uintptr_t* cookie) {
  (void)cookie;
  // The executable has an empty name here, and its own storage is provided for.
  if (is_starting && name_space == LM_ID_BASE && strchr(map->l_name, '/') != NULL) {
    needed_bytes += tls_bytes_of(map->l_name);
    const char* variable = getenv("GLIBC_TUNABLES");
    const char* tunables = variable == NULL ? "" : variable;
    if (needed_bytes > spare_bytes(tunables)) {
      restart_with(tunables, needed_bytes + kStartupTlsBytes);
      is_starting = false;
    }
  }
  return 0;  // none of its symbols is watched
}

void la_activity(uintptr_t* cookie, unsigned int flag) {
  // Another audit library's namespace may settle before the program's does.
  const struct link_map* first = (const struct link_map*)*cookie;
  if (flag == LA_ACT_CONSISTENT && first == _r_debug.r_map) {
    is_starting = false;
  }
}
