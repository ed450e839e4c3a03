/* Exports the recording r.db of a scratch directory to the file `out`. */
#pragma once

#include "app/commands/export.h"
#include "report/formats.h"
#include "tests/support/scratch.h"

/* Of the latest call that has failed. */
static struct error error;

static inline int export(enum format_id format, struct selection selection)
{
    return export_run(
        &(struct arguments){
            .recording = "r.db", .selection = selection, .format = format, .output = "out"},
        &error);
}

static inline void assert_folded(struct selection selection, const char *expected)
{
    if (export(FORMAT_FOLDED, selection))
        fail_msg("%s", error.cause);
    assert_holds("out", expected);
}
