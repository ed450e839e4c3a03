#pragma once

#include "app/serve/push_queue.h"

/* For any thread. */
struct deliveries pusher_deliveries(struct watcher *pusher);
