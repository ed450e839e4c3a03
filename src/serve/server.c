#include "serve.h"

#include <errno.h>

int server_open(const struct listen_options *options, struct watcher **out, struct error *error)
{
    (void)options, (void)out, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}

int pusher_open(const struct push_options *options, struct watcher **out, struct error *error)
{
    (void)options, (void)out, (void)error;
    return error_set(error, -ENOSYS, "PLACEHOLDER");
}

int listen_check(const struct listen_options *options, struct error *error)
{
    (void)options, (void)error;
    return 0; /* PLACEHOLDER */
}

int push_check(const struct push_options *options, struct error *error)
{
    (void)options, (void)error;
    return 0; /* PLACEHOLDER */
}
