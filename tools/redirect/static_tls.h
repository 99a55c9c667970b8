#pragma once

// glibc's setting for the spare static thread-local storage of each thread, as GLIBC_TUNABLES spells it.
#define WEFT_TLS_TUNABLE "glibc.rtld.optional_static_tls="

enum {
  kDefaultSpareTlsBytes = 512,
  // What the launcher adds for a program's own libraries. It comes out of every thread's stack, so it is
  // small.
  kStartupTlsBytes = 4096,
};
