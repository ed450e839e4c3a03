/* --listen: what each path answers. See docs/reference/serving.md. */
#pragma once

#include "app/serve/address.h"
#include "app/session/watcher.h"

int server_open(const struct listen_options *options, struct watcher **out, struct error *error);
/* Puts the state of the pushes into /metrics. Call it before the start, and close the server
 * before the pusher. */
void server_show_pusher(struct watcher *server, struct watcher *pusher);
