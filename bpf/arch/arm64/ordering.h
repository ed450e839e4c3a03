/* arm64 reorders plain loads and stores. The kernel compiles an exchange to `swpal`, or to a loop
 * that ends in `dmb ish`, and either is a full barrier. Unlike an addition, an exchange has no
 * unordered form that clang could choose when its result is unused. */
#pragma once

#include "bpf/helpers.h"

#define STORE_RELEASE(variable, value) ((void)__sync_lock_test_and_set(&READ_ONCE(variable), value))

static __always_inline void load_barrier(__u64 *word)
{
    STORE_RELEASE(*word, 0);
}
