/* Says why a BPF object could not be opened, loaded or attached. */
#pragma once

#include "base/base.h"

/* Starts to keep the last lines that libbpf and the verifier say on this thread, and forgets
 * earlier ones. Call it before opening an object. With MEMTRACE_DEBUG, all lines are shown as they
 * come. */
void load_error_reset(void);

/* Prints the lines that were kept, sets `error` from them and from `code`, a negative errno, and
 * returns `code`. */
int load_error_explain(int code, struct error *error);
