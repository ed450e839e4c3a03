/* What a process shows about an allocator, apart from its heap: the data, names and version of the
 * file that holds it, and how much of its free memory is resident. */
#pragma once

#include "process/image.h"

/* No process has memory above this unless it asks for that, and no allocator does. */
#define ADDRESS_LIMIT (1ULL << 48)

struct data_copy {
    uint64_t start;
    uint64_t *words; /* the caller frees them */
    size_t count;
    unsigned gaps; /* the bits of enum read_gap */
};

/* From the start of the file's first writable mapping to its end. It may be empty. */
struct code_range file_data_range(const struct process_image *image, const struct image_file *file);
/* The caller limits the size. Both ends are multiples of 8. */
struct data_copy data_copy_read(struct process_image *image, uint64_t start, uint64_t end);

/* The file that defines a function, or NULL. It searches the libraries whose names start with
 * `library`, or the program if that is NULL. A large program takes tens of milliseconds. */
const struct image_file *file_defining(const struct process_image *image, const char *library,
                                       const char *function);
/* The first constant from `lowest` to `highest` in the code of a function, or 0. */
uint32_t function_constant(const struct image_file *file, const char *function, uint32_t lowest,
                           uint32_t highest);

/* With those in swap. */
uint64_t resident_bytes(struct process_image *image, uint64_t start, uint64_t end);
