/* The variables and vtables that an object's symbol tables name. */
#pragma once

#include "binary/elf/object.h"

struct variables;

/* At link-time addresses. */
struct variable {
    const char *symbol; /* still mangled; NULL for the gap between two variables */
    uint64_t start;
    uint64_t end;
};

/* `debug` is the object's separate debug file, or NULL. Neither is needed afterwards. */
struct variables *variables_read(const struct object *object, const struct object *debug);
void variables_free(struct variables *variables);
/* The memory that the table takes. */
size_t variables_bytes(const struct variables *variables);
/* The results never overlap. The first gap starts at 0, and the last ends at UINT64_MAX. */
struct variable variables_at(const struct variables *variables, uint64_t address);
