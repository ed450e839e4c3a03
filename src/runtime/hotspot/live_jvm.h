/* A JVM that is being traced: what is known of it, its memory, and the names of its frames. */
#pragma once

#include "process/process_code.h"
#include "runtime/hotspot/names.h"
#include "runtime/hotspot/page_cache.h"

/* A mapping of the file that holds the JDK's classes, ready to use. */
struct archive_piece {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    int fd;
};

struct live_jvm {
    struct runtime_memory source;
    struct hotspot hotspot;
    struct live_memory live; /* holds its object */
    ARRAY(struct archive_piece) archive;
    struct page_cache *cache;
    struct java_names names;
};

/* NULL unless the file is a HotSpot. */
struct live_jvm *live_jvm_new(pid_t thread, struct loaded_file file);
/* `jvm` may be NULL. */
void live_jvm_free(struct live_jvm *jvm);
/* Looks how far a JVM that is awaited has come. Returns whether its stage has changed. */
bool live_jvm_advance(struct live_jvm *jvm, const struct process_code *process);
/* The JVM's memory from now on. Each page is read once, so it serves for one stack. */
const struct runtime_memory *live_jvm_memory(struct live_jvm *jvm);
