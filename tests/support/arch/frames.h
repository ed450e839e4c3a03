/* Adds frames of this CPU's shapes to a stack that a test builds. The includer defines
 * `walk_context`, `push`, `push_locals` and `enter`. */
#pragma once

#include <ucontext.h>

#ifdef __aarch64__
#include "arm64/frames.h"
#else
#include "x86_64/frames.h"
#endif
