/* Who a launched command runs as. */
#pragma once

#include "base/base.h"

/* Takes on the invoking user's ids, groups and home for good. Does nothing unless under sudo. */
int identity_become_invoker(struct error *error);
