/* What tracing one process would find. It is only read, as an attach reads it. */
#pragma once

#include "app/doctor/findings.h"

void check_process(struct findings *findings, pid_t pid);
