/* Where --push sends to, in the terms of Pyroscope's /ingest. */
#pragma once

#include "base/base.h"

struct push_options {
    const char *url;         /* NULL for none */
    const char *name;        /* of the application; NULL for the process's */
    struct text_list labels; /* KEY=VALUE */
    const char *auth_file;   /* or NULL */
    const char *tenant;      /* or NULL */
};

/* Finds what is wrong usage, without touching a file or the network. 0 or -EINVAL. */
int push_check(const struct push_options *options, struct error *error);

/* The caller frees what the rest give. The options have passed `push_check`. */

/* The URL of /ingest, without a query. */
char *destination_endpoint(const struct push_options *options);
/* Whether others on the way could read what is sent. */
bool destination_is_exposed(const struct push_options *options);
/* NAME{KEY=VALUE,...}, encoded for a URL. `fallback` is any text, for want of --push-name.
 * `part` counts a profile's parts from 1, and those after the first have it as a label. */
char *destination_series(const struct push_options *options, const char *fallback, size_t part);
