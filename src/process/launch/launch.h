/* Starts a command, and holds it before its exec until the probes are in place. */
#pragma once

#include "base/base.h"

#include <sys/types.h>

struct launch;

/* Notes which signals are ignored and which are blocked, before memtrace changes any. */
void launch_note_signals(void);

/* Forks the child, which under sudo becomes the invoking user. It gets the signals as they were
 * noted and the limits as they are now, and exits if we die before releasing it. No other thread
 * may exist yet. */
int launch_open(char *const *command, struct launch **out, struct error *error);

pid_t launch_pid(const struct launch *launch);
/* The files that the program will map, in the dynamic loader's search order, the program first. */
char *const *launch_files(const struct launch *launch, size_t *count);

/* Lets the child exec, and returns once it has. */
int launch_release(struct launch *launch, struct error *error);
/* The exit status for a failure of launch_open or launch_release, by the shell's convention: 127
 * for a command that was not found, 126 for one that cannot be run, otherwise 1. */
int launch_failure_status(int code);

/* Whether a released command still runs after up to `timeout_ms` of waiting for its end. */
bool launch_is_running(const struct launch *launch, int timeout_ms);
/* Waits for the child, frees `launch` and returns the exit status, or 128 + N after signal N. A
 * child that was not released exits without running the command. No signal is ever sent. */
int launch_close(struct launch *launch);
