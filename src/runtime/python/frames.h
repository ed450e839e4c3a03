/* The walk over a thread's Python frames as host code, and the order of a walk's words. */
#pragma once

#include "runtime/memory.h"

/* Set only `python->layout`. Returns whether that thread runs Python code, and starts the walk. */
bool python_walk_find_thread(struct python_walk *python, const struct runtime_memory *memory,
                             uint64_t thread_pointer);
/* Likewise for each thread in turn. Takes one from `*tries_left` for each that it looks at. */
bool python_walk_next_thread(struct python_walk *python, const struct runtime_memory *memory,
                             unsigned *tries_left);
/* These two are as in bpf/unwind/python_walk.h. */
bool python_walk_step(struct python_walk *python, const struct runtime_memory *memory,
                      uint64_t salt);
bool python_walk_add_word(struct python_walk *python, struct walk *walk);

/* Copies the frames of a finished walk, with Python's in their places and without the entries. */
void python_walk_arrange(const struct walk *walk, struct walk *out);
