/* What the libFuzzer targets share. */
#pragma once

#include "binary/elf/object.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) require(!!(condition), #condition)

static inline void require(bool holds, const char *condition)
{
    if (holds)
        return;
    fprintf(stderr, "not true: %s\n", condition);
    abort();
}

static inline int input_file(const uint8_t *data, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);

    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    return fd;
}

/* NULL when the input is refused. */
static inline struct object *input_object(const uint8_t *data, size_t size)
{
    struct object *object = NULL;
    int fd = input_file(data, size);
    char *path = text_format("/proc/self/fd/%d", fd);

    object_open(path, "/nonexistent/input.so", -1, &object);
    free(path);
    close(fd);
    return object;
}

/* The caller frees it. */
static inline char *input_text(const uint8_t *data, size_t size)
{
    return memcpy(memory_new(size + 1, 1), data, size);
}
