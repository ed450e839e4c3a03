/* Where --push sends to, in the terms of Pyroscope's /ingest. */
#pragma once

#include "app/serve/serve.h"

/* The caller frees what these give. The options have passed `push_check`. */

/* The URL of /ingest, without a query. */
char *destination_endpoint(const struct push_options *options);
/* Whether others on the way could read what is sent. */
bool destination_is_exposed(const struct push_options *options);
/* NAME{KEY=VALUE,...}, encoded for a URL. `fallback` is any text, for want of --push-name.
 * `part` counts a profile's parts from 1, and those after the first have it as a label. */
char *destination_series(const struct push_options *options, const char *fallback, size_t part);
