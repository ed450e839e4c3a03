/* Lets a program step through its own code, with a SIGTRAP after each instruction. STEP_BEGIN
 * raises the first. The handler calls `step_arrive`, which gives the address of the next
 * instruction and leaves the signal frame as if that had been interrupted. Last, it calls `step_on`
 * or `step_off`. */
#pragma once

#include <stdint.h>
#include <ucontext.h>

#ifdef __aarch64__
#include "arm64/stepping.h"
#else
#include "x86_64/stepping.h"
#endif
