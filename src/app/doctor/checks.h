#pragma once

#include "app/doctor/doctor.h"
#include "trace/kernel/kernel.h"

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE, /* tracing works, with a gap */
    VERDICT_FAIL,
};

struct checkup {
    const struct doctor_options *options;
    unsigned failures;
    bool knows_features;
    struct features features;
};

void checkup_heading(struct checkup *checkup, const char *format, ...) PRINTF_LIKE(2, 3);
void checkup_say(struct checkup *checkup, enum verdict verdict, const char *subject,
                 const char *format, ...) PRINTF_LIKE(4, 5);
/* What to do about the last finding. */
void checkup_advise(struct checkup *checkup, const char *remedy);
void checkup_fail(struct checkup *checkup, const char *subject, const struct error *error);

/* The rest of the first line of a file that starts with `label`, or NULL. The caller frees it. */
char *checkup_read(const char *path, const char *label);

/* The machine comes first: it finds the features. */
void checkup_machine(struct checkup *checkup);
void checkup_process(struct checkup *checkup, pid_t pid);
