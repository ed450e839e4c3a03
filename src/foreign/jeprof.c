#include "foreign.h"

#include <errno.h>

int jeprof_check(const struct answer *answer, struct error *error)
{
    (void)answer, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}

void jeprof_write(FILE *out, const struct answer *answer)
{
    (void)out, (void)answer;
    /* PLACEHOLDER */
}

int gperftools_check(const struct answer *answer, struct error *error)
{
    (void)answer, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}

void gperftools_write(FILE *out, const struct answer *answer)
{
    (void)out, (void)answer;
    /* PLACEHOLDER */
}

void pprof_write(FILE *out, const struct answer *answer)
{
    (void)out, (void)answer;
    /* PLACEHOLDER */
}

int dumps_open(const char *directory, struct watcher **out, struct error *error)
{
    (void)directory, (void)out, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}
