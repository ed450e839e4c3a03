/* Which calls of a stack are the program's own, and what text calls them. */
#pragma once

#include "model/catalog.h"

/* Whether a file is the C, C++ or Rust runtime, or an allocator. */
bool module_is_runtime(const char *path);
/* False for labels, the kernel, the allocator, the C, C++ and Rust runtimes with their templates
 * and start-up code, Python's standard library, the JDK, and wrappers of malloc such as xmalloc.
 * Other libraries count as the program.
 */
bool call_is_own(const struct catalog *catalog, const struct call *call);
/* Whether it is a Java method or a stub; and whether it is the JVM's own native code. */
bool call_is_java(const struct catalog *catalog, const struct call *call);
bool call_is_in_jvm(const struct catalog *catalog, const struct call *call);
/* The call to name a stack by: its innermost own one, with a name if any but `main` has one.
 * Failing that it is the innermost that is no label, and NULL if all are. */
const struct call *calls_leading(const struct catalog *catalog, const struct calls *calls);
/* How many of the outermost calls only start the program or a thread. Never all of them. */
size_t calls_startup_count(const struct catalog *catalog, const struct calls *calls);

/* The function's name without parameters or long template arguments. The caller frees it. */
char *call_short_name(const struct catalog *catalog, const struct call *call);
/* "parse_request (server.c:34)", or the short name alone. The caller frees it. */
char *call_short_text(const struct catalog *catalog, const struct call *call);
