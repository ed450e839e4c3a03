/* The two policies of the scheduler. */
#pragma once

#include "trace/schedule/scheduler.h"

/* Named processes and their children each have a budget and a series of windows of their own. */
struct window_policy *per_process_new(struct windows *windows);
/* A whole machine's processes take turns at one series of windows, under one budget. */
struct window_policy *round_robin_new(struct windows *windows);
