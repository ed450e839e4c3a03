/* What tracing needs in place of root. */
#pragma once

#include "base/base.h"

/* The remedies for each step that the kernel can deny. */
#define BPF_DENIED_REMEDY "run it with sudo, or with CAP_BPF and CAP_PERFMON"
#define PROBE_DENIED_REMEDY \
    "run it with sudo, or with CAP_SYS_ADMIN, which probes need where there are no multi links"
#define PERF_DENIED_REMEDY                                                                   \
    "run it with sudo, or with CAP_PERFMON; with kernel.perf_event_paranoid above 2, as on " \
    "Debian, that takes CAP_SYS_ADMIN. A container must allow perf_event_open"
#define PROCESS_DENIED_REMEDY \
    "run it with sudo, or with CAP_SYS_PTRACE, which another user's process needs"

/* Whether this process can use a capability, such as CAP_BPF. */
bool privileges_include(int capability);
