/* What planning knows about each file of a process, and what it wants probed there. */
#pragma once

#include "binary/code/code.h"
#include "binary/symbol/debug_store.h"
#include "trace/trigger/trigger.h"

/* A function whose calls are to be seen. */
struct wanted_entry {
    uint32_t triggers;
    uint32_t ending;    /* those of them that end where it returns */
    uint32_t arguments; /* a bit for each that is read */
    uint32_t flags;     /* enum site_flag */
    bool is_go;
};

struct file {
    struct object *object; /* borrowed */
    struct object *debug;  /* held, or NULL */
    bool debug_was_sought;
    struct code *code;    /* or NULL */
    struct table entries; /* of struct wanted_entry, by address */
    struct table parts;   /* the addresses of their cold parts, as keys */
    struct table places;  /* of struct trigger_place, by address */
};

struct files {
    ARRAY(struct file) list;
    const struct trigger_search *search;
    struct decoder *decoder;   /* or NULL, until some code is read */
    struct debug_store *store; /* or NULL */
};

struct files files_open(struct object *const *objects, size_t count,
                        const struct trigger_search *search);
void files_close(struct files *files);

/* Whether the trigger's LIBRARY, if it has one, means this file. */
bool file_is_eligible(const struct file *file, const struct trigger *trigger);
/* The separate debug file, or NULL. */
struct object *file_debug(struct files *files, struct file *file);
/* NULL if there is no decoder for this CPU. */
struct code *file_code(struct files *files, struct file *file);
/* The place at an address, which is added if need be; or NULL if that is not in the code. */
struct trigger_place *file_place(struct file *file, uint64_t address);

/* A bit for each argument that the trigger reads. */
uint32_t trigger_arguments(const struct trigger *trigger);
uint32_t trigger_bit(const struct files *files, const struct trigger *trigger);
