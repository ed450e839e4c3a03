/* `memtrace doctor`: what this kernel, these privileges and a process allow. */
#pragma once

#include "app/cli/arguments.h"

/* Probes nothing but a child of its own. Returns -ENOTSUP when tracing could not work. */
int doctor_run(const struct arguments *arguments, struct error *error);
