/* Libraries written in assembly, whose labels mark the right answers: `site` the entry probe, and
 * `exit1`, `exit2`... the probes at which calls end. */
#pragma once

#include "tests/support/probe_fixture.h"

#define PRELUDE                                                                          \
    ".section .note.GNU-stack,\"\",@progbits; .text\n"                                   \
    ".macro begin name; .globl \\name; .type \\name,@function; \\name: .cfi_startproc\n" \
    ".endm\n"                                                                            \
    ".macro local name; \\name: .cfi_startproc\n.endm\n"                                 \
    ".macro done; .cfi_endproc\n.endm\n"                                                 \
    "begin mallctl; ret; done; .fill 200,1," FILLER "\n"
#define FAR ".fill 400,1," FILLER ";"

struct labels {
    uint64_t site;
    uint64_t exit_sum;
    unsigned exits;
};

static inline struct labels read_labels(const char *path)
{
    struct labels labels = {0};
    FILE *nm = start(text_format("nm %s", path), "r");
    for (char line[256]; fgets(line, sizeof(line), nm);) {
        uint64_t address = strtoull(line, NULL, 16);
        if (strstr(line, " t site"))
            labels.site = address;
        if (strstr(line, " t exit")) {
            labels.exit_sum += address * address;
            labels.exits++;
        }
    }
    assert_int_equal(pclose(nm), 0);
    return labels;
}

static inline void build_assembly(struct fixture *fixture, const char *body)
{
    char *source = text_format(PRELUDE "%s\n", body);
    build(fixture, "assembler", "-shared -nostdlib -Wl,--eh-frame-hdr", source);
    free(source);
}

/* Plans for one function alone, which the user has named. */
static inline void plan_named(struct fixture *fixture, const char *function)
{
    char *text = text_format("alloc=%s", function);
    struct error error;

    assert_int_equal(named_functions_add(&fixture->options.named, text, &error), 0);
    PLAN(fixture, fixture->built);
    named_functions_free(&fixture->options.named);
    fixture->options.named = (struct named_functions){0};
    free(text);
}
