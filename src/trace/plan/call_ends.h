/* Plans the sites at which the calls of a process's entry points end. */
#pragma once

#include "trace/plan/planner.h"

/* Comes after the entry sites. `are_named` says that the user has named the functions. */
void call_ends_plan(struct planner *planner, bool are_named, bool no_moves);
