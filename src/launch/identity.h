/* Who a launched command runs as. */
#ifndef MEMTRACE_LAUNCH_IDENTITY_H
#define MEMTRACE_LAUNCH_IDENTITY_H

#include "base.h"

/* Under sudo, takes on the invoking user's ids, groups and home for good. Otherwise does nothing.
 */
int identity_become_invoker(struct error *error);

#endif
