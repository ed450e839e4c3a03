#ifndef MEMTRACE_SERVE_PUSHER_H
#define MEMTRACE_SERVE_PUSHER_H

#include "courier.h"

/* For any thread. */
struct deliveries pusher_deliveries(struct watcher *pusher);

#endif
