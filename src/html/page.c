#include "html.h"

#include <errno.h>

int html_write(FILE *out, struct replay *replay, struct error *error)
{
    (void)out, (void)replay, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}
