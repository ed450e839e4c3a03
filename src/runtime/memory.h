/* How the readers of a runtime's structures get at a process's memory. They trust none of it. */
#pragma once

#include "allocator/slots/read_cache.h"
#include "process/memory.h"
#include "shared.h"

struct runtime_memory {
    /* Fails unless it gets all the bytes. */
    bool (*read)(const struct runtime_memory *memory, uint64_t address, void *out, size_t size);
};

/* These give 0 for what cannot be read. */
uint64_t runtime_word(const struct runtime_memory *memory, uint64_t address);
uint32_t runtime_half_word(const struct runtime_memory *memory, uint64_t address);

/* A file as a process has loaded it. */
struct loaded_file {
    const struct object *object;
    uint64_t bias;
};

/* A running process. No page is brought in: those of `file` that are absent come from the file. */
struct live_memory {
    struct runtime_memory memory;
    pid_t thread;
    struct loaded_file file; /* its object may be NULL */
    bool is_open;            /* from the first read on */
    struct memory_reader reader;
};

struct live_memory live_memory_of(pid_t thread, struct loaded_file file);
void live_memory_close(struct live_memory *live);

/* A process that is being scanned. */
struct scanned_memory_reader {
    struct runtime_memory memory;
    struct process_image *image;
    struct read_cache cache; /* without lines if there is none */
};

struct scanned_memory_reader scanned_memory_of(struct process_image *image);
/* For many small reads of what seldom changes. The caller closes its cache. */
struct scanned_memory_reader scanned_memory_cached(struct process_image *image);
