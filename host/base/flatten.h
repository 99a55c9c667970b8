#pragma once

// Inlines all that a function calls. Not under the sanitizers, with which GCC would take minutes for a file.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define WEFT_FLATTEN
#else
#define WEFT_FLATTEN [[gnu::flatten]]
#endif
