/* Known leaks that are to be left out. */
#pragma once

#include "model/catalog.h"

struct suppressions;

/* Warns of each line that it does not understand. */
int suppressions_load(const char *path, struct suppressions **out, struct error *error);
/* The same for a file's contents. Warnings call it `name`. */
int suppressions_parse(const char *name, const void *bytes, size_t size, struct suppressions **out,
                       struct error *error);
/* Does nothing with NULL. */
void suppressions_free(struct suppressions *suppressions);

/* Matches stacks, trying each name once. The catalog must not change meanwhile. */
struct suppressor {
    const struct suppressions *suppressions;
    const struct catalog *catalog;
    struct table matches;
};

/* With NULL for `suppressions`, nothing matches. */
void suppressor_init(struct suppressor *suppressor, const struct suppressions *suppressions,
                     const struct catalog *catalog);
bool suppressor_match(struct suppressor *suppressor, const struct stack *stack);
void suppressor_free(struct suppressor *suppressor);
