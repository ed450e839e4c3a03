#include "app/doctor/doctor.h"
#include "app/doctor/machine.h"
#include "app/doctor/process.h"

#include <errno.h>
#include <sys/resource.h>

int doctor_run(const struct doctor_options *options, struct error *error)
{
    struct findings findings = {.out = options->out,
                                .allocator = options->allocator,
                                .debug_search = options->debug_search};
    struct rlimit limit;

    /* As a trace does: each file of a process takes descriptors. */
    if (!getrlimit(RLIMIT_NOFILE, &limit))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    check_machine(&findings);
    for (size_t i = 0; i < options->pid_count; i++) {
        fputc('\n', options->out);
        check_process(&findings, options->pids[i]);
    }
    if (!findings.failures) {
        fputs("\nTracing can work.\n", options->out);
        return 0;
    }
    fflush(options->out);
    return error_set(error, -ENOTSUP, "tracing cannot work: see what is marked FAIL");
}
