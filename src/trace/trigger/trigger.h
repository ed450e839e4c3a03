/* The functions and USDT probes that start, stop and divide a recording. */
#pragma once

#include "binary/elf/object.h"
#include "shared.h"

/* One SYM of the command line. */
struct trigger {
    const char *text; /* as it was given; borrowed */
    char *label;      /* the text without its split */
    char *file;       /* NULL for any */
    char *provider;   /* of a USDT probe; NULL for a function */
    char *name;
    struct trigger_spec spec;
};

struct triggers {
    ARRAY(struct trigger) list; /* in the order of their actions; at most MAX_TRIGGERS */
};

bool triggers_have(const struct triggers *triggers, enum trigger_action action);
/* Whether each of its calls is open until the function returns. */
bool trigger_ends_at_return(const struct triggers *triggers, const struct trigger *trigger);
/* Whether a trigger's LIBRARY means this file. */
bool trigger_names_file(const struct trigger *trigger, const struct object *object);
/* A bit for each argument that the trigger reads. */
uint32_t trigger_arguments(const struct trigger *trigger);
void trigger_free(struct trigger *trigger);
void triggers_free(struct triggers *triggers);

/* These messages start with the trigger's option and its SYM. The first sets the error and returns
 * `code`; its `remedy` may be NULL. */
int trigger_refuse(const struct trigger *trigger, struct error *error, int code, const char *remedy,
                   const char *format, ...) PRINTF_LIKE(5, 6);
void trigger_log(const struct trigger *trigger, const char *format, ...) PRINTF_LIKE(2, 3);
