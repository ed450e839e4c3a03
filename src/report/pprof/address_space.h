/* One program's address space, for the readers that look up addresses themselves: jeprof and
 * google-pprof. Between two profiles of one recording an address never moves, which --base needs.
 */
#pragma once

#include "analysis/report_input.h"
#include "report/pprof/code_map.h"

/* A line of Python or Java is given an address from here on. */
#define SOURCE_ADDRESSES 0x7ffe000000000000ULL
/* Stands for a frame that has no address. It lies above all code, so readers give it no name. */
#define NO_ADDRESS 0x7fffffffffff0000ULL

struct address_space {
    const struct catalog *catalog;
    uint32_t process;                     /* 0 if there is none */
    const struct catalog_module *program; /* or NULL */
    struct code_map code;                 /* with the biases at which the file shows it */
    bool has_other_programs; /* some stack was of the program that ran before an exec */
    bool has_names;          /* the file gives them */
    bool lacks_source;       /* frames of Python or Java were left out */
    struct table named;      /* the addresses that have been given one */
    struct calls calls;
    ARRAY(uint64_t) addresses;
};

/* Refuses a profile of several pids. */
int address_space_check(const struct profile *profile, const char *format, struct error *error);
/* Of the latest program that has a stack in the input. */
void address_space_init(struct address_space *space, const struct report_input *input);
void address_space_free(struct address_space *space);
/* Fills `addresses`: the leaf, then return addresses, without the kernel's. Never empty. */
void address_space_place(struct address_space *space, const struct stack *stack);
/* If the file needs names, these come before the profile. The second is for each of its stacks, and
 * `kind` is what the readers call such a profile. */
void address_space_begin_names(FILE *out, const struct address_space *space);
void address_space_write_names(FILE *out, struct address_space *space, const struct stack *stack);
void address_space_end_names(FILE *out, const struct address_space *space, const char *kind);
/* As /proc/PID/maps has them, and then comments on what a reader must know. */
void address_space_write_maps(FILE *out, const struct address_space *space,
                              const struct report_input *input, bool estimate);
/* Says on stderr what the reader will not be able to name. */
void address_space_warn(const struct address_space *space);
