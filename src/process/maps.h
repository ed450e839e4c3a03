/* Reads /proc/PID/maps. Readers share no state, so each thread can have its own. */
#pragma once

#include "base/base.h"

#include <stdio.h>
#include <sys/types.h>

/* One mapping, as the kernel describes it. */
struct maps_entry {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    const char *path; /* "" or a bracketed name when there is no file */
    bool is_readable;
    bool is_writable;
    bool is_executable;
    bool is_shared;
};

struct maps_reader {
    FILE *file;
    char *line;
    size_t capacity;
};

/* Returns 0, or a negative errno with nothing to close. */
int maps_reader_open(pid_t thread, struct maps_reader *out);
/* Gives every mapping in turn, by rising address. The path holds until the next call. A process
 * that has exited has no mappings. */
bool maps_reader_next(struct maps_reader *reader, struct maps_entry *out);
void maps_reader_close(struct maps_reader *reader);

/* Parses one line in place. */
bool maps_entry_parse(char *line, struct maps_entry *out);
/* Cuts off what the kernel appends to the path of a file that has been deleted. */
void path_drop_deleted_mark(char *path);
