/* Profiles and metrics for the systems that a fleet runs: see docs/reference/serving.md. */
#pragma once

#include "app/session/live.h"

struct listen_options {
    const char *address;    /* NULL for none */
    const char *token_file; /* or NULL */
};

struct push_options {
    const char *url;         /* NULL for none */
    const char *name;        /* of the application; NULL for the process's */
    struct text_list labels; /* KEY=VALUE */
    const char *auth_file;   /* or NULL */
    const char *tenant;      /* or NULL */
};

/* These find what is wrong usage, without touching a file or the network. 0 or -EINVAL. */
int listen_check(const struct listen_options *options, struct error *error);
int push_check(const struct push_options *options, struct error *error);

int server_open(const struct listen_options *options, struct watcher **out, struct error *error);
int pusher_open(const struct push_options *options, struct watcher **out, struct error *error);
/* Puts the state of the pushes into /metrics. Comes before the start; the server is closed first.
 */
void server_show_pusher(struct watcher *server, struct watcher *pusher);
