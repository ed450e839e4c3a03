/* --push: makes a profile of the CPU and one of the heap from each interval. */
#pragma once

#include "app/serve/push_queue.h"
#include "app/session/watcher.h"

int pusher_open(const struct push_options *options, struct watcher **out, struct error *error);
/* For any thread. */
struct push_stats pusher_stats(struct watcher *pusher);
