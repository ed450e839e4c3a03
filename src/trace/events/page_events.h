/* Keeps a program's page samples up to date with what the watch on its pages sends. */
#pragma once

#include "trace/events/stacks.h"

/* The program may be NULL. */
void page_events_take(struct stacks *stacks, struct traced_program *program,
                      const struct page_event *event);
