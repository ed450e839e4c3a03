#include "diff.h"

#include <errno.h>

int diff_run(const struct diff_options *options, struct error *error)
{
    (void)options, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}
