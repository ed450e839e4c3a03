/* Names for what a scan finds: the globals that hold blocks, and the types of blocks. */
#pragma once

#include "process/image.h"

struct debug_search;
struct scan_names;

struct named_global {
    const char *name; /* readable; NULL if no symbol covers the address. Holds until the free. */
    uint64_t start;   /* at run time: the variable, or else the gap between two variables */
    uint64_t end;
};

/* It keeps what it has read between scans. `search` may be NULL. */
struct scan_names *scan_names_new(const struct debug_search *search);
void scan_names_free(struct scan_names *names);

/* `address` lies in `file`. */
struct named_global scan_names_global(struct scan_names *names, const struct image_file *file,
                                      uint64_t address);
/* The class of an object whose first word is `word`, if that is the address of a vtable; or NULL.
 * The text holds until the free. The caller remembers the answers, so this may be slow. */
const char *scan_names_type(struct scan_names *names, struct process_image *image, uint64_t word);
