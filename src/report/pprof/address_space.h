/* One program's address space, for the readers that look up addresses themselves: jeprof and
 * google-pprof. Between two profiles of one recording an address never moves, which --base needs.
 */
#pragma once

#include "analysis/report_input.h"
#include "report/pprof/code_map.h"

/* Stands for a frame that has no address. It lies above all code, so readers give it no name. */
#define NO_ADDRESS 0x7fffffffffff0000ULL

struct address_space {
    const struct catalog *catalog;
    uint32_t process;                     /* 0 if there is none */
    const struct catalog_module *program; /* or NULL */
    struct code_map code;                 /* with the biases at which the file shows it */
    bool has_other_programs; /* some stack was of the program that ran before an exec */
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
/* As /proc/PID/maps has them, and then comments on what a reader must know. */
void address_space_write_maps(FILE *out, const struct address_space *space,
                              const struct report_input *input, bool estimate);
/* Says on stderr what the reader will not be able to name. */
void address_space_warn(const struct address_space *space);
