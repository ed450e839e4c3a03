/* One HTTP POST at a time, to a server that is not trusted to answer well. */
#pragma once

#include "app/serve/destination.h"
#include "report/pprof/pprof.h"

struct http_client;

struct post_result {
    long status; /* 0 if there was no answer */
    uint64_t retry_after_ns;
    char words[320]; /* what happened, for a message */
};

/* Reads the credentials. A request is given up once the time at `stop_ns` has come, which another
 * thread may set. */
int http_client_open(const struct push_options *options, const _Atomic uint64_t *stop_ns,
                     struct http_client **out, struct error *error);
struct post_result http_client_post(struct http_client *client, const char *url,
                                    const struct pprof_bytes *body);
/* Takes NULL. */
void http_client_close(struct http_client *client);
