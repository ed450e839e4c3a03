#include "app/doctor/doctor.h"
#include "app/doctor/machine.h"
#include "app/doctor/process.h"
#include "base/descriptors.h"

#include <errno.h>

int doctor_run(const struct arguments *arguments, struct error *error)
{
    struct findings findings = {.arguments = arguments};

    descriptors_raise_limit();
    check_machine(&findings);
    array_each (pid, &arguments->pids.list) {
        putchar('\n');
        check_process(&findings, *pid);
    }
    if (!findings.failures) {
        puts("\nTracing can work.");
        return 0;
    }
    fflush(stdout);
    return error_set(error, -ENOTSUP, "tracing cannot work: see what is marked FAIL");
}
