/* Where Debian keeps this CPU's libraries, and how its compiler works. */
#pragma once

#ifdef __aarch64__
#define CPU_IN_PATHS "aarch64"
#define LOADER_FOLDER "/lib/"
#define LOADER_NAME "ld-linux-aarch64.so.1"
#define LANDING_MARKS "-mbranch-protection=standard"
#define NINTH_ARGUMENT 0
#define TO_FIRST_EMULATED 16
#define NOP_IS_EMULATED 0
#define THREAD_ROOT "thread_start"
/* jemalloc passes seven arguments on in registers, and so jumps to a handler through a pointer. */
#define MIB_CALLS_HAVE_RESULTS 0
#else
#define CPU_IN_PATHS "x86_64"
#define LOADER_FOLDER "/lib64/"
#define LOADER_NAME "ld-linux-x86-64.so.2"
#define LANDING_MARKS "-fcf-protection"
#define NINTH_ARGUMENT 24   /* from the stack pointer, at the entry */
#define TO_FIRST_EMULATED 0 /* the most bytes that a probe moves in a function that only stores */
#define NOP_IS_EMULATED 1
#define THREAD_ROOT "clone*"
#define MIB_CALLS_HAVE_RESULTS 1
#endif

#define LIBRARIES "/usr/lib/" CPU_IN_PATHS "-linux-gnu/"
#define MUSL_LIBRARIES "/usr/lib/" CPU_IN_PATHS "-linux-musl/"
