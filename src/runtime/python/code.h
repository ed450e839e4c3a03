/* Reads what names a Python frame out of its code object: the function, the file and the lines. */
#pragma once

#include "runtime/python/python.h"

struct line_range {
    uint32_t end; /* the index of the instruction after it */
    uint32_t line;
};

struct python_code {
    char *function; /* NULL if the object could not be read, and then so is the next */
    char *file;
    uint32_t first_line;
    /* An instruction's index plus 1, or 0. Before it the frame is still being made, and a traceback
     * leaves it out. */
    uint32_t first_traceable;
    ARRAY(struct line_range) lines;
};

struct python_code python_code_read(const struct python *python,
                                    const struct runtime_memory *memory, uint64_t address);
/* `instruction` is its index, or -1 before the first. Gives 0 if the line is not known. */
uint32_t python_code_line(const struct python_code *code, int32_t instruction);
void python_code_free(struct python_code *code);
