/* Who a launched command runs as. */
#pragma once

#include "base/base.h"

/* Under sudo, takes on the invoking user's ids, groups and home for good. Otherwise does nothing.
 */
int identity_become_invoker(struct error *error);
