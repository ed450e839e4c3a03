/* Takes our breakpoints back out of code that a process copies. This is the only place in which
 * memtrace writes to a target, and it writes only the file's byte over a breakpoint. */
#pragma once

#include "trace/guard/groups.h"

/* Every site that has ever been probed, since a copy outlives the probe. */
struct probed_sites {
    struct table by_content;
};

struct probed_sites probed_sites_new(void);
void probed_sites_add(struct probed_sites *sites, struct file_place place,
                      const struct site_code *code);
/* Returns whether the event is about a copy of some site, with a breakpoint or without. */
bool probed_sites_restore(const struct probed_sites *sites, const struct guard_event *event);
