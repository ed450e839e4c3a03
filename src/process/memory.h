/* Reads the memory of another process. Readers share no state, so each thread can have its own. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

/* The bits of an entry in /proc/PID/pagemap. */
#define PAGEMAP_PRESENT (1ULL << 63)
#define PAGEMAP_SWAPPED (1ULL << 62)
#define PAGEMAP_OF_FILE (1ULL << 61)
#define PAGEMAP_GUARD (1ULL << 58)
#define PAGEMAP_FRAME ((1ULL << 55) - 1)

/* Reads through /proc/PID/mem. process_vm_readv pins what it reads, which gives the process a copy
 * of each page that it shared with a forked child. */
struct memory_reader {
    int memory;
    int pagemap;
};

enum page_state {
    MEMORY_UNKNOWN, /* the process has gone, or we may not ask */
    MEMORY_ABSENT,
    MEMORY_SWAPPED,
    MEMORY_OF_FILE, /* resident, as the next */
    MEMORY_PRIVATE,
};

struct memory_reader memory_reader_open(pid_t thread);
void memory_reader_close(const struct memory_reader *reader);
/* The files are their owner's alone, whatever right to trace the process we have. */
bool memory_is_forbidden(pid_t thread);
/* Needs only that right, but can unshare the pages. Returns 0 or a negative errno. */
int memory_read_unsharing(pid_t thread, uint64_t address, void *out, size_t size);
/* Fails without even that right, since no code could be checked before it is probed. */
int memory_check_right(pid_t pid, pid_t thread, struct error *error);
/* A read brings an absent page in, so ask this first. */
enum page_state memory_reader_page(const struct memory_reader *reader, uint64_t address);
/* Gives the first page below `end` that is resident or swapped out, or else `end`. Gives `address`
 * if the kernel cannot say. */
uint64_t memory_reader_skip_absent(const struct memory_reader *reader, uint64_t address,
                                   uint64_t end);
bool memory_reader_read(const struct memory_reader *reader, uint64_t address, void *out,
                        size_t size);
