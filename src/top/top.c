#include "top.h"

#include <errno.h>

int top_open(const struct selection *selection, struct watcher **out, struct error *error)
{
    (void)selection, (void)out, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}

int top_show_recording(const char *path, const struct selection *selection, struct error *error)
{
    (void)path, (void)selection, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}
