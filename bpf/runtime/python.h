/* Adds the running thread's Python frames to a walk, and sends the code objects that name them. */
#pragma once

#include "bpf/unwind/python_walk.h"
#include "bpf/unwind/send.h"

#define REMEMBERED_THREADS 1024

/* By thread id, the state that was last found. */
static __u64 python_threads[REMEMBERED_THREADS];

SHARED_INLINE bool python_read(struct scratch *scratch UNUSED, __u64 address, void *out, __u64 size)
{
    return !bpf_probe_read_user(out, size, (void *)address);
}

__noinline int python_try_thread(struct scratch *scratch)
{
    return scratch &&
           python_start(scratch, &scratch->python, thread_handle(bpf_get_current_task_btf()));
}

static long search_python_thread(__u32 step UNUSED, struct scratch **scratch)
{
    return loop_continues_if(python_next_thread(*scratch, &(*scratch)->python) &&
                             !python_try_thread(*scratch));
}

/* Returns whether the thread runs Python code, and then starts the walk. */
__noinline int python_find_thread(struct scratch *scratch)
{
    if (!scratch)
        return false;

    struct python_walk *python = &scratch->python;
    __u64 place = scratch->thread;
    barrier_var(place);

    __u64 *remembered = &python_threads[place % REMEMBERED_THREADS];
    python->thread = *remembered;
    if (python_try_thread(scratch) && python_is_listed(scratch, python))
        return true;
    python->interpreter = python->thread = python->frame = 0;
    bpf_loop(MAX_PYTHON_THREADS, search_python_thread, &scratch, 0);
    if (python->frame)
        *remembered = python->thread;
    return python->frame != 0;
}

__noinline int python_one_step(struct scratch *scratch)
{
    return scratch && python_step(scratch, &scratch->python, scratch->process);
}

static long add_python_word(__u32 step UNUSED, struct scratch **scratch)
{
    return loop_continues_if(python_one_step(*scratch) &&
                             python_add_word(&(*scratch)->python, &(*scratch)->stack.walk));
}

static __always_inline void add_python_frames(struct scratch *scratch,
                                              const struct python_layout *layout)
{
    scratch->python.layout = *layout;
    if (python_find_thread(scratch))
        bpf_loop(MAX_FRAMES, add_python_word, &scratch, 0);
    else
        scratch->python.thread = 0;
}

/* A str takes at most four bytes for each character, after its header. */
#define PYTHON_HEADER_BYTES 72

static __always_inline bool send_python_object(struct scratch *scratch, __u64 id, __u64 field,
                                               __u64 unit, __u64 most_bytes)
{
    __u64 address = python_field(&scratch->python, field);
    __u64 bytes = (__u32)user_word(address + PYTHON_LENGTH) * unit;

    return send_memory(scratch, id, address,
                       PYTHON_HEADER_BYTES + (bytes < most_bytes ? bytes : most_bytes));
}

static long send_python_code(__u32 step UNUSED, struct scratch **context)
{
    struct scratch *scratch = *context;
    const struct python_layout *layout = &scratch->python.layout;

    if (!python_one_step(scratch))
        return 1;

    __u64 id = scratch->python.word >> PYTHON_INSTRUCTION_BITS, code = scratch->python.code;
    if (code && !was_sent(id) &&
        send_memory(scratch, id, code, layout->code_instructions ?: layout->code_bytes) &&
        send_python_object(scratch, id, layout->code_name, 4, PYTHON_TEXT_BYTES) &&
        send_python_object(scratch, id, layout->code_file, 4, PYTHON_TEXT_BYTES) &&
        send_python_object(scratch, id, layout->code_lines, 1, PYTHON_LINES_BYTES) &&
        send_code(scratch, id, code))
        note_sent(id, scratch->runs);
    return 0;
}

/* Comes before a stack that is new. By the time that user space could read the code objects itself,
 * they may have been freed, or the process may have exited. */
static __always_inline void send_python_codes(struct scratch *scratch)
{
    if (scratch->python.thread && python_try_thread(scratch))
        bpf_loop(MAX_PYTHON_WORDS, send_python_code, &scratch, 0);
}
